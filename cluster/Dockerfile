# One image for Ray's head, its workers and MLflow. From the checkout:
#   docker build -f cluster/Dockerfile -t REGISTRY/wdc:0.1.0 .
# PyTorch's wheels bring their CUDA libraries, so a GPU node needs only its driver: 580 or later.
FROM python:3.14-slim

# KubeRay's probes call wget, and `ray up` copies files with rsync and reaches workers with ssh.
# train.compile needs the compilers.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends g++ openssh-client rsync wget \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /app
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY wdc wdc
# hadolint ignore=DL3013
RUN pip install --no-cache-dir --constraint constraints.txt . boto3 psycopg2-binary && rm -rf build wdc wdc.egg-info
COPY sweeps sweeps

# Without that file in its home, Ray's head asks cloud metadata services where it runs.
RUN useradd --create-home --uid 1000 wdc \
    && echo '{}' >/home/wdc/ray_bootstrap_config.yaml \
    && mkdir /results \
    && chown wdc:wdc /results /home/wdc/ray_bootstrap_config.yaml
USER 1000
ENV WDC_HOME=/results \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=disabled \
    MLFLOW_DISABLE_TELEMETRY=true \
    MLFLOW_MODEL_CATALOG_URI=""

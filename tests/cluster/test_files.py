"""What can be checked of the deployment files without a cloud, Kubernetes or Docker."""

import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from mlflow.cli import server as mlflow_server
from ray.autoscaler._private.util import prepare_config, validate_config
from ray.scripts.scripts import start as ray_start

from wdc.settings import parse_assignments
from wdc.sweep.study.options import SweepConfig

ROOT = Path(__file__).parents[2]
CLUSTER = ROOT / "cluster"
KUSTOMIZATION = yaml.safe_load((CLUSTER / "kubernetes/kustomization.yaml").read_text())
OBJECTS = {
    (found["kind"], found["metadata"]["name"]): found
    for name in KUSTOMIZATION["resources"]
    for found in yaml.safe_load_all((CLUSTER / "kubernetes" / name).read_text())
}
JOB = OBJECTS["RayJob", "wdc-sweep"]["spec"]
RAY = JOB["rayClusterSpec"]
PODS = {
    "head": RAY["headGroupSpec"]["template"],
    "worker": RAY["workerGroupSpecs"][0]["template"],
    "mlflow": OBJECTS["Deployment", "mlflow"]["spec"]["template"],
    "postgres": OBJECTS["StatefulSet", "postgres"]["spec"]["template"],
}
DOCKERFILE = (CLUSTER / "Dockerfile").read_text()


def container(pod):
    return PODS[pod]["spec"]["containers"][0]


def selected(labels):
    return [name for name, pod in PODS.items() if labels.items() <= pod["metadata"]["labels"].items()]


def test_ray_accepts_the_cloud_file_and_its_dashboard_stays_on_loopback():
    config = prepare_config(yaml.safe_load((CLUSTER / "aws.yaml").read_text()))
    validate_config(config)
    (head,), (worker,) = config["head_start_ray_commands"], config["worker_start_ray_commands"]
    assert ray_start.make_context("start", shlex.split(head)[2:]).params["dashboard_host"] == "127.0.0.1"
    assert ray_start.make_context("start", shlex.split(worker)[2:]).params["address"] == "$RAY_HEAD_IP:6379"
    assert config["auth_mode"] == "token"
    assert "security_group" not in config["provider"]


def test_cloud_workers_get_their_gpus_and_the_results_outlive_the_cluster():
    head, worker = yaml.safe_load((CLUSTER / "aws.yaml").read_text())["available_node_types"].values()
    assert "--gpus all" in worker["docker"]["worker_run_options"]
    assert "nvidia-driver" in worker["node_config"]["ImageId"]
    assert head["node_config"]["BlockDeviceMappings"][0]["Ebs"]["DeleteOnTermination"] is False
    policy = json.loads((CLUSTER / "aws-head-policy.json").read_text())
    allowed = {action: each["Resource"] for each in policy["Statement"] for action in each["Action"]}
    assert head["node_config"]["IamInstanceProfile"] != worker["node_config"]["IamInstanceProfile"]
    assert allowed["iam:PassRole"].endswith(f":role/{worker['node_config']['IamInstanceProfile']['Name']}")
    assert worker["node_config"]["ImageId"].startswith(
        f"resolve:ssm:{allowed['ssm:GetParameters'].split(':parameter')[1][:-1]}"
    )


def test_the_job_runs_a_shipped_sweep_with_valid_settings():
    _, script, *assignments = shlex.split(JOB["entrypoint"])
    assert (ROOT / Path(script).relative_to("/app")).is_file()
    cluster = SweepConfig.build(parse_assignments(assignments)).cluster
    assert cluster.autoscale
    assert cluster.concurrency * cluster.gpus_per_worker <= RAY["workerGroupSpecs"][0]["maxReplicas"]


def test_the_job_can_reach_mlflow_and_mlflow_its_database():
    options = mlflow_server.make_context("server", container("mlflow")["command"][2:]).params
    (variable,) = container("head")["env"]
    assert variable["value"] == f"http://mlflow:{options['port']}"
    assert f"mlflow:{options['port']}" in options["allowed_hosts"].split(",")
    assert "@postgres/" in options["backend_store_uri"]
    for name, clients in (("mlflow", ["head", "worker"]), ("postgres", ["mlflow"])):
        service, policy = OBJECTS["Service", name]["spec"], OBJECTS["NetworkPolicy", name]["spec"]
        assert selected(service["selector"]) == selected(policy["podSelector"]["matchLabels"]) == [name]
        assert service["ports"][0]["port"] == container(name)["ports"][0]["containerPort"]
        assert selected(policy["ingress"][0]["from"][0]["podSelector"]["matchLabels"]) == clients


def test_all_ray_pods_share_wdc_home():
    for pod in ("head", "worker"):
        (mount,), (volume,) = container(pod)["volumeMounts"], PODS[pod]["spec"]["volumes"]
        claim = OBJECTS["PersistentVolumeClaim", volume["persistentVolumeClaim"]["claimName"]]
        assert mount["name"] == volume["name"]
        assert f"WDC_HOME={mount['mountPath']} " in DOCKERFILE
        assert claim["spec"]["accessModes"] == ["ReadWriteMany"]


def test_nothing_is_reachable_from_outside_kubernetes():
    assert not {kind for kind, _ in OBJECTS} & {"Ingress", "HTTPRoute"}
    assert {found["spec"].get("type") for (kind, _), found in OBJECTS.items() if kind == "Service"} == {None}
    assert not re.search("hostPort|hostNetwork|enableIngress", yaml.safe_dump(list(OBJECTS.values())))
    assert (RAY["headGroupSpec"]["serviceType"], RAY["authOptions"]) == ("ClusterIP", {"mode": "token"})


def test_no_file_holds_a_secret():
    assert "Secret" not in {kind for kind, _ in OBJECTS}
    secrets = [v for pod in PODS for v in container(pod).get("env", []) if re.search("PASSWORD|TOKEN|KEY", v["name"])]
    assert [list(variable) for variable in secrets] == [["name", "valueFrom"]] * 2
    for file in CLUSTER.rglob("*"):
        if file.is_file() and file.suffix != ".pyc":
            assert not re.search(r"://[^/\s]+:[^/\s]+@|AKIA\w{16}|PRIVATE KEY", file.read_text()), file


def test_the_image_is_built_from_files_that_exist_for_the_jobs_ray():
    allowed = (CLUSTER / "Dockerfile.dockerignore").read_text().split()
    copied = [name for line in re.findall("^COPY (.*)", DOCKERFILE, re.MULTILINE) for name in line.split()[:-1]]
    assert "wdc" in copied
    assert all((ROOT / name).exists() and f"!{name}" in allowed for name in copied)
    assert f"ray=={RAY['rayVersion']}" in (CLUSTER.parent / "constraints.txt").read_text().split()


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="shellcheck is not installed")
def test_the_slurm_script_passes_shellcheck():
    result = subprocess.run(["shellcheck", CLUSTER / "slurm.sbatch"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout

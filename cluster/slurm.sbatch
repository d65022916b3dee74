#!/bin/bash
# One Ray cluster for the length of a Slurm job. From the checkout, with its environment active:
#   sbatch cluster/slurm.sbatch sweeps/perturbation_grid.py data.source=cifar10
# WDC_HOME and the environment must lie on a file system that all nodes mount.
#SBATCH --job-name=wdc
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --gpus-per-node=4
#SBATCH --exclusive
#SBATCH --time=24:00:00
#SBATCH --requeue
set -euo pipefail

[ $# -gt 0 ] || set -- sweeps/perturbation_grid.py
export WDC_HOME="${WDC_HOME:-$HOME/wdc_results}"
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled
mkdir -p "$WDC_HOME"

steps=()
private=$(mktemp -d "$WDC_HOME/slurm-$SLURM_JOB_ID-XXXXXX")
finish() {
  kill "${steps[@]}" 2>/dev/null || true
  wait
  rm -rf "$private"
}
trap finish EXIT

# A token for this job alone, in a folder that only its owner can open.
unset RAY_AUTH_TOKEN
export RAY_AUTH_MODE=token RAY_AUTH_TOKEN_PATH="$private/token"
python -c 'import secrets; print(secrets.token_hex(32))' >"$RAY_AUTH_TOKEN_PATH"
# Without this file in its home, the head asks cloud metadata services where it runs.
echo '{}' >"$private/ray_bootstrap_config.yaml"

# Ray keeps its sockets in the temporary folder, and their paths must be short.
temp=${TMPDIR:-/tmp}
((${#temp} <= 28)) || export TMPDIR=/tmp

mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
port=$((20000 + SLURM_JOB_ID % 10000))
address="${nodes[0]}:$port"

# Nodes may differ in their GPUs, so each counts its own. This shell's count is the first node's.
unset SLURM_GPUS_ON_NODE
# shellcheck disable=SC2016
with_own_gpus='exec "$@" --num-gpus="${SLURM_GPUS_ON_NODE:-0}"'

# Another Ray may share a node, so the agent takes a free port in place of its fixed one.
start_on() {
  srun --nodes=1 --ntasks=1 --cpus-per-task="$SLURM_CPUS_PER_TASK" --nodelist="$1" \
    sh -c "$with_own_gpus" sh "${@:2}" --block --num-cpus="$SLURM_CPUS_PER_TASK" --dashboard-agent-listen-port=0 &
  steps+=($!)
}

# The sweep fits itself to the nodes that it finds, so they must all be there first.
wait_for_nodes() {
  local count='import ray, sys; ray.init(sys.argv[1]); sys.exit(len(ray.nodes()) < int(sys.argv[2]))'
  local deadline=$((SECONDS + 600))
  until timeout 120 python -c "$count" "$address" "$1" >"$private/wait.log" 2>&1; do
    if ((SECONDS > deadline)) || (($(jobs -pr | wc -l) < ${#steps[@]})); then
      cat "$private/wait.log" >&2
      echo "Ray did not start on $1 of the nodes." >&2
      exit 1
    fi
    sleep 3
  done
}

start_on "${nodes[0]}" env HOME="$private" ray start --head --port="$port" --dashboard-host=127.0.0.1
wait_for_nodes 1
for node in "${nodes[@]:1}"; do
  start_on "$node" ray start --address="$address"
done
((${#nodes[@]} == 1)) || wait_for_nodes "${#nodes[@]}"

# A requeued job runs this again, which resumes the sweep.
RAY_ADDRESS="$address" python "$@"

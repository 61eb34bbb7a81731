#!/usr/bin/env bash
# Runs one shard in each task of a Slurm job, and merges them into OUT.
#
#   sbatch --wait --nodes=8 deploy/slurm.sh OUT PROFILE [FLAGS OF RUN]...
#
# The command, the profile and OUT must be on a file system that all nodes share.
#   TICKSWARM  the command (tickswarm)
#   LEAD       seconds from now to the start of the load (30)
#
#SBATCH --job-name=tickswarm
#SBATCH --exclusive
#SBATCH --no-requeue
set -euo pipefail

if (($# < 2)) || [[ -z ${SLURM_JOB_ID-} ]]; then
    echo "usage: sbatch --wait --nodes=N deploy/slurm.sh OUT PROFILE [FLAGS OF RUN]..." >&2
    exit 2
fi
out=$1 tickswarm=${TICKSWARM:-tickswarm} shards=${SLURM_NTASKS:-$SLURM_JOB_NUM_NODES}
shift
if [[ -e $out/shards || -e $out/run.json ]]; then
    echo "error: $out already holds a run; pick another folder" >&2
    exit 2
fi
run=("$tickswarm" run "$@" --start-at $(($(date +%s) + ${LEAD:-30})))
"${run[@]}" --shard "0/$shards" --dry-run
mkdir -p -- "$out/shards" || exit 5

# A shard that fails must not end the others, whatever the cluster's defaults: merge is the judge.
# Some versions of srun do not inherit the job's --cpus-per-task.
# shellcheck disable=SC2016 # Each task expands these itself.
srun --ntasks="$shards" ${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"} \
    --kill-on-bad-exit=0 --wait=0 --label \
    sh -c 'exec "$@" --out="$0/$SLURM_PROCID" >/dev/null' "$out/shards" "${run[@]}" || true

exec "$tickswarm" merge --out="$out" -- "$out/shards"

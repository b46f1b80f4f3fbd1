#!/usr/bin/env bash
# One measurement from four machines, which share this folder. Its arguments are those of `tailmark run`:
#
#   sbatch slurm.sbatch --url http://gpu1:8000 --rate 2000 --workload chat
#
#SBATCH --job-name=tailmark
#SBATCH --nodes=4
#SBATCH --ntasks=4
#SBATCH --cpus-per-task=4
set -euo pipefail

folder=tailmark-$SLURM_JOB_ID
# Every shard must have checked the server and read its corpus within LEAD seconds.
start=$(date -u -d "+${LEAD:-30} seconds" +%Y-%m-%dT%H:%M:%SZ)

# What a failed shard cost is for merge to say.
srun --label --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    tailmark run --shard auto --start-at "$start" --output "$folder/shards/{shard}.json" "$@" || true
tailmark merge "$folder/shards" --output "$folder/result.json"

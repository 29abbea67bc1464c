#!/bin/sh
# One job over eight GPUs: `sbatch config/slurm.sh job.yaml`, from a folder that all nodes share.
# Run `sayso model pull` once beforehand. If time runs out, submit it again.
#SBATCH --job-name=sayso
#SBATCH --array=0-7
#SBATCH --gpus=1
#SBATCH --cpus-per-task=16
#SBATCH --mem=8G
#SBATCH --time=01:00:00
#SBATCH --requeue

exec sayso batch "$1" --device cuda --shard "$SLURM_ARRAY_TASK_ID/8"

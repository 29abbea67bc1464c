#!/bin/sh
# One job over eight GPUs: `sbatch config/slurm.sh job.yaml`, from a folder that all nodes share.
# If the nodes have no network, first run `sayso model pull --config job.yaml --precision bf16`.
# With `sbatch --gpus=0` it takes CPUs, for which that is int8. If time runs out, submit it again.
#SBATCH --job-name=sayso
#SBATCH --array=0-7
#SBATCH --gpus=1
#SBATCH --cpus-per-task=16
#SBATCH --mem=8G
#SBATCH --time=01:00:00
#SBATCH --requeue

# A task that has a GPU must fail if that does, and not go on with its CPUs.
if [ "${SLURM_GPUS_ON_NODE:-0}" -gt 0 ]; then device=cuda; else device=cpu; fi
exec sayso batch "$1" --device "$device" --shard "$SLURM_ARRAY_TASK_ID/8"

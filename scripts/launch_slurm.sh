#!/usr/bin/env bash
# sbatch --nodes=2 scripts/launch_slurm.sh --config=configs/div2k_pod.py --workdir=SHARED_DIR
#
# One task for each GPU. JAX takes the GPU whose number is the task's on its node, so every task
# must see all of the node's GPUs: do not use --gpus-per-task.
#SBATCH --ntasks-per-node=8
#SBATCH --gpus-per-node=8
#SBATCH --cpus-per-task=8
#SBATCH --time=24:00:00
#SBATCH --signal=TERM@120
#SBATCH --requeue
#SBATCH --open-mode=append

srun --cpus-per-task="$SLURM_CPUS_PER_TASK" python -m "${TRAINER:-agdn_jax.train}" "$@"

#!/bin/bash
#SBATCH --array=0-3
#SBATCH --ntasks=2
# Eight shards: four array tasks of two ranks each. Submit with: sbatch --gpus-per-task=1 edges.sbatch
srun gpukit batch photos/ -o 'edges/{stem}.png' --shard auto --skip-existing --log logs/edges.jsonl -- sobel

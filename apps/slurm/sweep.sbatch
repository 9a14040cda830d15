#!/bin/bash
# Trains one run for each line of a file, as the tasks of an array. A line has flags for
# `tenon train`, between spaces, and the other arguments go to every run:
#   sbatch --array=1-15 --gres=gpu:1 sweep.sbatch sweep.txt my.toml
# Line N's folder is runs/JOB_ID/N, or SWEEP_FOLDER/N if that is set.
#SBATCH --job-name=tenon-sweep
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=4
#SBATCH --mem=16G
#SBATCH --time=04:00:00
#SBATCH --signal=USR1@180
#SBATCH --requeue
#SBATCH --open-mode=append

# Load your site's modules here, unless the job inherits them: module load cuda cudnn tenon

task=${SLURM_ARRAY_TASK_ID:?give sbatch the lines to run, as in --array=1-15}
file=${1:?give the file that has a line of flags for each run}
shift

# The line is split at spaces, and never run as a command.
mapfile -t lines <"$file" || exit 2
if ((task < 1 || task > ${#lines[@]})); then
  echo "error: $file has no line $task; give sbatch --array=1-${#lines[@]}" >&2
  exit 2
fi
read -ra flags <<<"${lines[task - 1]%$'\r'}"
if [[ ${#flags[@]} == 0 || ${flags[0]} == \#* ]]; then
  echo "line $task of $file is empty or a comment, so this task trains nothing"
  exit 0
fi

srun --cpus-per-task="$SLURM_CPUS_PER_TASK" tenon train "$@" "${flags[@]}" \
  --out "${SWEEP_FOLDER:-runs/$SLURM_ARRAY_JOB_ID}/$task" --resume
status=$?

# 75: a signal stopped the run, and its checkpoint is saved. Incomplete spares a cancelled job.
if ((status == 75)); then scontrol requeue Incomplete "${SLURM_ARRAY_JOB_ID}_$task"; fi
exit "$status"

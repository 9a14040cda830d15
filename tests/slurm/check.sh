#!/usr/bin/env bash
# check.sh [TREE]: runs the CPU script under a real Slurm of one node. It takes about three minutes.
# It needs root, and Debian's slurmctld, slurmd, slurm-client, munge, libpmix-dev, iproute2 and jq.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
tree=$(realpath "${1:-$here/../../build}")

# In namespaces of its own, Slurm sees only loopback, and ends when this script does.
if (($$ != 1)); then
  exec unshare --net --uts --pid --fork --kill-child --mount-proc "$0" "$tree"
fi

# shellcheck source=tests/slurm/one_node.sh
source "$here/one_node.sh"
export PATH=$tree/bin:$PATH TENON_OFFLINE=1
recipe=(mnist-deep --data sample)

expect() {
  echo "$1: $2"
  [[ $2 == "$3" ]] || fail "expected $3"
}
submit() {
  sbatch --parsable --cpus-per-task=1 --mem=500M "$@" "$tree/share/tenon/slurm/cpu.sbatch" \
    "${recipe[@]}" --epochs "$epochs"
}
fact() { scontrol show job "$1" | sed -nE "s/.* $2=([^ ]*).*/\1/p"; }
has() { [[ $(fact "$1" "$2") =~ ^($3)$ ]]; }
is_training() { grep -qs . "runs/$1/metrics.jsonl"; }

# Slurm looks at its time limits every 30 s, so the run has to last longer than that.
epochs=$(tenon train "${recipe[@]}" --epochs 20 --device cpu --threads 1 --json 2>/dev/null |
  jq '20 * 50 / (.seconds.train + .seconds.evaluate) | ceil')

echo "== A job of $epochs epochs that nears its time limit"
job=$(submit --time=2 --signal=USR1@85)
wait_until has "$job" JobState 'COMPLETED|FAILED|TIMEOUT|CANCELLED'
summary=runs/$job/run.json
restarts=$(fact "$job" Restarts)
expect "state" "$(fact "$job" JobState)" COMPLETED
((restarts > 0)) || fail "the job was never requeued"
expect "signals in the log" "$(grep -c SIGUSR1 "slurm-$job.out")" "$restarts"
expect "attempts" "$(jq -c '[.attempts[] | [.status, .slurm.restart_count]]' "$summary")" \
  "$(jq -nc "[range($restarts) | [\"interrupted\", .]] + [[\"finished\", $restarts]]")"
expect "resumed midway" "$(jq '.attempts[1].first_step > 0' "$summary")" true
expect "job" "$(jq -c '.attempts[-1].slurm | [.job_id, .nodes, .partition]' "$summary")" \
  "[$job,\"localhost\",\"test\"]"
tenon train "${recipe[@]}" --epochs "$epochs" --device cpu --threads 1 --out unbroken >/dev/null
expect "weights" "$(sha256sum <"runs/$job/model.safetensors")" \
  "$(sha256sum <unbroken/model.safetensors)"

echo "== An array, of which one task is signalled and the other cancelled"
job=$(submit --array=0-1)
wait_until is_training "${job}_0"
wait_until is_training "${job}_1"
scancel --signal=USR1 "${job}_1"
wait_until has "${job}_1" Restarts 1
expect "task" "$(jq '.attempts[0].slurm.array_task_id' "runs/${job}_1/run.json")" 1
expect "the other task" "$(fact "${job}_0" JobState) $(fact "${job}_0" Restarts)" "RUNNING 0"
scancel "${job}_0"
wait_until has "${job}_0" JobState 'CANCELLED|PENDING'
expect "once cancelled" "$(fact "${job}_0" JobState) $(fact "${job}_0" Restarts)" "CANCELLED 0"
expect "its run" "$(jq -r .status "runs/${job}_0/run.json")" interrupted
scancel "$job"

echo "== A job that fails"
epochs=many
job=$(submit)
wait_until has "$job" JobState 'FAILED|COMPLETED'
expect "status and restarts" "$(fact "$job" ExitCode) $(fact "$job" Restarts)" "2:0 0"
echo "== Commands from an interactive shell"
cat >interactive <<END
#!/usr/bin/env bash
((SLURM_PROCID == 0)) || exit 0
train="tenon train ${recipe[*]} --dry-run --json"
\$train >own.json
srun --overlap --mpi=pmix --ntasks=2 \$train >nested.json
sbatch --parsable --ntasks=2 --wrap="\$train >batch.json" >submitted
END
chmod +x interactive
script -qec "srun --mpi=pmi2 --ntasks=2 --pty ./interactive" shell.log </dev/null >/dev/null
wait_until has "$(<submitted)" JobState 'FAILED|COMPLETED'
ranks_in() { jq '.ranks // [0] | length' "$1.json"; }
expect "ranks of its own, under srun and under sbatch" \
  "$(ranks_in own) $(ranks_in nested) $(ranks_in batch)" "1 2 1"
echo "Passed with $(sbatch --version)"

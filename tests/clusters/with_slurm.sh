#!/usr/bin/env bash
# Runs config/slurm.sh under a Slurm of one node without a GPU, and requeues a task in mid-job.
# It needs root, `sayso` on the path, and Debian's slurmctld, slurmd, slurm-client and munge.
set -euo pipefail
root=$(realpath "$(dirname "$0")/../..") work=$(mktemp -d)
trap 'kill $(jobs -p); wait; rm -rf "$work"' EXIT
chmod 755 "$work"
cd "$work"

export SLURM_CONF=$work/slurm.conf
host=$(hostname -s)
cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=$host(127.0.0.1)
NodeName=$host NodeAddr=127.0.0.1 CPUs=32 RealMemory=16384
PartitionName=all Nodes=ALL Default=YES
SlurmdParameters=config_overrides
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SelectType=select/cons_tres
ProctrackType=proctrack/linuxproc
AuthInfo=socket=$work/munge.socket,cred_expire=5
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
CONF
mungekey --keyfile munge.key
munged --foreground --force --key-file "$work/munge.key" --socket "$work/munge.socket" \
  --pid-file "$work/munge.pid" --seed-file "$work/munge.seed" 2>munge.log &
until [[ -S munge.socket ]]; do sleep 0.1; done
slurmctld -D 2>slurmctld.log &
slurmd -D 2>slurmd.log &

for copy in 1 2 3 4; do cp -r "$root/tests/fixtures/passages" "calls-$copy"; done
for out in out whole; do
  echo "{inputs: ['calls-*/*.flac'], threads: 1, output: {dir: $out, formats: [srt]}}" >"$out.yaml"
done
job=$(sbatch --parsable --gpus=0 "$root/config/slurm.sh" out.yaml)
until task=$(squeue --noheader --array --states RUNNING --format %i | grep -m1 .); do sleep 0.1; done
scontrol requeue "$task"
while [[ $(squeue --noheader) ]]; do sleep 1; done
scontrol show job "$job" | grep -o 'JobState=[A-Z]*\|Restarts=[1-9]' | sort | uniq -c

sayso batch whole.yaml --device cpu
diff -r --exclude '.*' out whole
echo "the $(wc -l <out/results.jsonl) results are those of one whole run"

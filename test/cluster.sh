#!/usr/bin/env bash
# Starts a one-node Slurm of its own on loopback, submits the manual's script to it, and checks the shards.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
PATH=$(dirname "${GPUKIT_BINARY:-$root/build/gpukit}"):$PATH:/usr/sbin
work=$(mktemp -d)
cd "$work"
mkdir photos state spool

finish() {
  local code=$?
  ((code == 0)) || tail -n 20 ./*.log slurm-*.out >&2 || true
  jobs -p | xargs -r kill
  wait
  rm -rf "$work"
}
trap finish EXIT

export SLURM_CONF=$work/slurm.conf
port=$((20000 + RANDOM % 10000))
node=$(hostname -s)
cat >slurm.conf <<CONF
ClusterName=gpukit
SlurmctldHost=$node(127.0.0.1)
SlurmctldPort=$port
SlurmdPort=$((port + 1))
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthInfo=socket=$work/munge.socket
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=$node NodeAddr=127.0.0.1 CPUs=4
PartitionName=all Nodes=ALL Default=YES State=UP
CONF

mungekey --create --keyfile munge.key
munged --foreground --force --key-file munge.key --socket "$work/munge.socket" --pid-file munged.pid \
  --seed-file munged.seed >munged.log 2>&1 &
for _ in {1..100}; do [[ -S munge.socket ]] || sleep 0.1; done
slurmctld -D >slurmctld.log 2>&1 &
slurmd -D -N "$node" >slurmd.log 2>&1 &

count=37
for ((i = 0; i < count; i++)); do gpukit rotate "$root/data/scene.png" --angle "$i" -o "photos/$i.png"; done
timeout 180 sbatch --wait "$root/docs/edges.sbatch"

logs=(logs/edges.*.jsonl)
((${#logs[@]} == 8))
diff <(cat "${logs[@]}" | sed -n 's/.*"input":"\([^"]*\)".*"status":"done".*/\1/p' | sort) <(printf '%s\n' photos/* | sort)
(($(cat "${logs[@]}" | wc -l) == count))
for ((i = 0; i < count; i++)); do
  gpukit sobel "photos/$i.png" --dtype uint8 "then" compare "edges/$i.png" --atol 1 >/dev/null
done
echo "Slurm ran $count inputs once each, in ${#logs[@]} shards."

#!/usr/bin/env bash
# A one-node Slurm on loopback, with a placeholder GPU, for tests: local_slurm.sh start|stop DIR
# It needs root, and Debian's slurmctld, slurmd, slurm-client and munge.
set -euo pipefail
state=$(realpath -m "$2")
daemons=(slurmd slurmctld munged)

if [[ $1 == stop ]]; then
    for daemon in "${daemons[@]}"; do
        [[ ! -f $state/$daemon.pid ]] || kill "$(<"$state/$daemon.pid")" || true
    done
    # Only the links that `start` made, never a real cluster's files.
    find /etc/slurm -maxdepth 1 -lname "$state/*" -delete
    exit
fi

mkdir -p "$state"/{controller,node}
node=$(hostname --short)
settings=(
    ClusterName=test "SlurmctldHost=$node(127.0.0.1)" SlurmUser=root
    CommunicationParameters=NoInAddrAny,NoCtldInAddrAny "AuthInfo=socket=$state/munge.socket"
    "StateSaveLocation=$state/controller" "SlurmdSpoolDir=$state/node"
    "SlurmctldPidFile=$state/slurmctld.pid" "SlurmdPidFile=$state/slurmd.pid"
    "SlurmctldLogFile=$state/slurmctld.log" "SlurmdLogFile=$state/slurmd.log"
    ProctrackType=proctrack/linuxproc TaskPlugin=task/none MpiDefault=none MinJobAge=3600
    SelectType=select/cons_tres SelectTypeParameters=CR_CPU GresTypes=gpu
    SlurmdParameters=config_overrides SchedulerParameters=batch_sched_delay=0
    "NodeName=$node NodeAddr=127.0.0.1 CPUs=4 RealMemory=64000 Gres=gpu:1"
    "PartitionName=test Nodes=$node Default=YES State=UP"
)
printf '%s\n' "${settings[@]}" >"$state/slurm.conf"
echo "Name=gpu File=/dev/null" >"$state/gres.conf"
# Jobs look in the default place. ln fails rather than replace a configuration that is there.
ln --symbolic "$state/slurm.conf" "$state/gres.conf" /etc/slurm/

mungekey --create --force --keyfile="$state/munge.key"
munged --force --key-file="$state/munge.key" --socket="$state/munge.socket" \
    --pid-file="$state/munged.pid" --log-file="$state/munged.log" --seed-file="$state/munge.seed"
slurmctld
slurmd
for _ in {1..30}; do
    [[ $(sinfo --noheader --format=%T) == idle ]] && exit
    sleep 1
done
echo "Slurm did not start: see $state/slurmctld.log" >&2
exit 1

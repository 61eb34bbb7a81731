#!/usr/bin/env bash
# Sourced by check.sh: deploy/slurm.sh on a Slurm of one node.
# shellcheck disable=SC2154

mkdir -p slurm/{state,spool}
mungekey --create --keyfile "$PWD/slurm/munge.key"
daemon munge munged --foreground --force --key-file "$PWD/slurm/munge.key" \
    --socket "$PWD/slurm/munge" --pid-file "$PWD/slurm/munge.pid" --seed-file "$PWD/slurm/seed"
export SLURM_CONF=$PWD/slurm/slurm.conf
# A cluster may end all tasks when one fails, as this one does unless the script says otherwise.
cat >"$SLURM_CONF" <<END
ClusterName=check
SlurmctldHost=localhost(127.0.0.1)
AuthInfo=socket=$PWD/slurm/munge
StateSaveLocation=$PWD/slurm/state
SlurmdSpoolDir=$PWD/slurm/spool
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MailProg=/bin/true
KillOnBadExit=1
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=3
PartitionName=all Nodes=ALL Default=YES
END
await test -S slurm/munge
daemon slurmctld slurmctld -D
daemon slurmd slurmd -D
await sh -c 'sinfo --noheader --states=idle --responding | grep localhost'

submit=(sbatch --wait --ntasks=3 --output=job.log "$repository/deploy/slurm.sh")
witnessed "slurm out" "${submit[@]}" "slurm out" "${load[@]}"
cat job.log
exits 2 "${submit[@]}" "slurm out" "${load[@]}"
sinfo --version

# shellcheck shell=bash disable=SC2154  # dir, name and pieces come from contrib/cluster
# Writes the files that make up a cluster's configuration.

users=(alice bob)
cpus=256

address_of() {
    if [[ $1 == head ]]; then
        echo 10.213.255.254
    else
        echo "10.213.$((${1#n} / 250)).$((${1#n} % 250))"
    fi
}

# The machine's system accounts, plus the cluster's users under ids that the machine does not use.
write_accounts() {
    local user id=41000
    awk -F: '$3 < 1000 || $3 == 65534' /etc/passwd >"$dir/etc/passwd"
    awk -F: -v OFS=: '$3 < 1000 || $3 == 65534 { print $1, $2, $3, "" }' /etc/group >"$dir/etc/group"
    for user in "${users[@]}"; do
        while getent passwd $((++id)) >/dev/null || getent group $id >/dev/null; do :; done
        echo "$user:x:$id:$id::$dir/home/$user:/bin/bash" >>"$dir/etc/passwd"
        echo "$user:x:$id:" >>"$dir/etc/group"
        install --directory --owner=$id --group=$id "$dir/home/$user"
    done
}

# write_etc NODE...: the files that each host lays over the machine's /etc
write_etc() {
    local host
    mkdir "$dir/etc"
    write_accounts
    {
        echo "127.0.0.1 localhost"
        for host in head "$@"; do echo "$(address_of "$host") $host"; done
    } >"$dir/etc/hosts"
    printf '%s: files\n' passwd group shadow hosts networks protocols services >"$dir/etc/nsswitch.conf"
    : >"$dir/etc/resolv.conf"
}

# write_slurm_config NODE_COUNT PROCTRACK CGROUP_VERSION [LINE...]
write_slurm_config() {
    (umask 077 && head --bytes=256 /dev/urandom >"$dir/munge.key")
    printf '%s\n' "CgroupPlugin=cgroup/$3" IgnoreSystemd=yes >"$dir/cgroup.conf"
    printf '%s\n' AutoBasePath=true BasePath=/var/spool/containers >"$dir/job_container.conf"
    cat >"$dir/slurm.conf" <<TEXT
ClusterName=$name
SlurmctldHost=head
SlurmUser=root
MailProg=/bin/true

StateSaveLocation=$dir/state
SlurmdSpoolDir=/var/spool/slurmd
PlugStackConfig=$dir/plugstack.conf
SlurmctldLogFile=$dir/log/slurmctld
SlurmdLogFile=$dir/log/slurmd.%n

ProctrackType=proctrack/$2
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU

# Jobs start and end without the pauses that protect a large controller.
SchedulerParameters=sched_interval=1,bf_interval=1,batch_sched_delay=0,sched_min_interval=0
KillWait=2
ReturnToService=2

# The nodes share the machine's cores, so they claim more than they have.
SlurmdParameters=config_overrides
NodeName=n[1-$1] CPUs=$cpus RealMemory=2048
PartitionName=main Nodes=ALL Default=YES
TEXT
    printf '%s\n' "${@:4}" >>"$dir/slurm.conf"
}

# make_nodes_dynamic NODE_COUNT. Before Slurm 23.11 such nodes cannot pass messages on, so the tree is flat.
make_nodes_dynamic() {
    sed --in-place "s/^NodeName=.*/MaxNodeCount=$1\nTreeWidth=65533/" "$dir/slurm.conf"
}

# slurmd needs this on a machine with both cgroup versions.
build_slurmd_preload() {
    grep -qv '^0::' /proc/self/cgroup || return 0
    cc -D_GNU_SOURCE -O2 -Wall -Wextra -U_FORTIFY_SOURCE -shared -fPIC \
        -o "$dir/hide_cgroup_v1.so" "$pieces/hide_cgroup_v1.c" || die "could not build hide_cgroup_v1.c"
}

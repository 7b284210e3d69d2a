"""Real faults, made inside the namespaces of a cluster that belongs to one test."""
import re
import socket
from pathlib import Path

from . import DEADLINE
from .cluster import output_of
from .mpi import NO_MPI
from .programs import SHARED, build_id_of

SLURM_PORTS = "{ 6817, 6818 }"


def firewall_command(rule):
    return f"""nft '
        add table inet faults
        add chain inet faults input {{ type filter hook input priority 0; }}
        add rule inet faults input iifname eth0 {rule}'"""


def add_firewall_rule(cluster, node, rule):
    cluster.on(node, firewall_command(rule))


def block_new_connections(cluster, node, verdict):
    add_firewall_rule(cluster, node, f"tcp dport != {SLURM_PORTS} tcp flags & (syn | ack) == syn {verdict}")


def call_a_closed_port(cluster, node, peer):
    """As any program on the node might."""
    cluster.on(node, f"! echo >/dev/tcp/{cluster.address(peer)}/9")


def cut_link(cluster, *nodes):
    """Drops all that the two nodes send each other, but for Slurm's own traffic."""
    for node, peer in nodes, nodes[::-1]:
        add_firewall_rule(
            cluster, node,
            f"ip saddr {cluster.address(peer)} tcp sport != {SLURM_PORTS} tcp dport != {SLURM_PORTS} drop",
        )


def slow_down_link(cluster, node, bytes_per_second):
    cluster.on(node, f"tc qdisc add dev eth0 root tbf rate {bytes_per_second}bps burst 128k latency 100ms")


def add_docker_bridge(cluster, node, address):
    """A bridge counts as running only with a port that is up, as when a container is attached."""
    cluster.on(node, f"""
        ip link add docker0 type bridge
        ip link add veth0 master docker0 type veth peer veth1
        for device in docker0 veth0 veth1; do ip link set $device addrgenmode none up; done
        ip address add {address}/16 dev docker0""")


def add_second_network(cluster, *nodes):
    first, second = map(cluster.init_pid, nodes)
    output_of(
        "nsenter", "--target", first, "--net",
        "ip", "link", "add", "eth1", "type", "veth", "peer", "eth1", "netns", second,
    )
    for number, node in enumerate(nodes, start=1):
        cluster.on(node, f"ip address add 192.0.2.{number}/24 dev eth1; ip link set eth1 addrgenmode none up")


def set_hosts_entry(cluster, node, name, entry):
    cluster.on(node, f"sed --in-place 's/.* {name}$/{entry}/' /etc/hosts")


def fill(cluster, node, directory):
    cluster.on(node, f"""
        mount -t tmpfs -o size=64k,mode=1777 tmpfs {directory}
        fallocate --length 64k {directory}/ballast""")


def mount_fuse(site, node, options=""):
    """Shows the working directory at /run/fuse on a node. Returns the daemon's pid there."""
    return int(site.cluster.on(node, f"""
        mkdir /run/fuse
        bindfs {options} {site.work_dir} /run/fuse
        pgrep --exact bindfs"""))


def shut_out_all_but(site, node, user, directory):
    """Without allow_other, FUSE serves only the user who mounted it. Root is refused, as on a squashed export."""
    able_to_mount = "+sys_admin,+dac_override"
    site.cluster.on(node, f"""
        setpriv --reuid={user} --regid={user} --clear-groups --inh-caps={able_to_mount} \
            --ambient-caps={able_to_mount} bindfs --no-allow-other {directory} {directory}""")


def listen_to_syslog(site, node):
    """Gives a node a /dev/log of its own, and returns the socket behind it."""
    log = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    log.settimeout(DEADLINE)
    log.bind(str(site.dir / "syslog"))
    (site.dir / "syslog").chmod(0o666)
    site.cluster.on(node, f"""
        mkdir /run/dev /run/dev/all /run/dev/own
        mount --rbind /dev /run/dev/all
        ln --symbolic /run/dev/all/* /run/dev/own
        ln --symbolic --force {site.dir}/syslog /run/dev/own/log
        mount --bind /run/dev/own /dev""")
    return log


def preload_on(site, node, name):
    """Loads one of test/programs into every process that starts on the node from now on."""
    library = site.work_dir / site.program(NO_MPI, name, SHARED)
    site.cluster.on(node, f"echo {library} >/etc/ld.so.preload")


def install_crashing_build(site, node, library, function):
    """Gives one node a copy of a library that has another build id, and segfaults in the function."""
    library = Path(library).resolve()
    content = bytearray(library.read_bytes())
    listing = output_of("objdump", "--file-offsets", f"--disassemble={function}", library)
    entry = int(re.search(rf"<{function}\S*> \(File Offset: (\w+)\):", listing)[1], 16)
    content[entry] = 0xF4  # hlt, which user code may not run
    if build_id := build_id_of(library):
        content = content.replace(bytes.fromhex(build_id), bytes.fromhex(build_id)[::-1])

    copy = site.dir / library.name
    copy.write_bytes(content)
    site.cluster.on(node, f"mount --bind {copy} {library}")
    return copy

"""A real Slurm cluster on one machine, with preheat on every node. It needs root.

The controller (ctl) and the nodes (n1, n2, ...) each have their own network, host name, /run, /tmp
and /var/cache. They share the cluster's directory, as they would a network file system. Nothing
outside that directory and those namespaces is changed. The GPUs are stand-ins.
"""

import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

from fake_gpus import FakeGpus, KernelLog, nvml_text
from harness import ALICE, BOB, REPOSITORY, all_gone, parents, plain_environment, wait_for

USERS = {"alice": ALICE, "bob": BOB}
PROGRAMS = ["slurmctld", "slurmd", "sbatch", "munged", "ip", "nsenter", "setpriv"]

SLURM_CONF = """\
ClusterName=preheat
SlurmctldHost=ctl
SlurmUser=root
AuthInfo=cred_expire=5
StateSaveLocation={directory}/ctl/slurm
SlurmctldLogFile={directory}/ctl/slurm.log
SlurmdLogFile={directory}/%n/slurm.log
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd.pid
SlurmdSpoolDir=/run/slurmd
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=2
GresTypes=gpu
NodeName=n[1-{nodes}] CPUs=4 Gres=gpu:2
PartitionName=all Nodes=ALL Default=YES
PartitionName=other Nodes=ALL
"""

PREHEAT_TOML = """\
state_dir = "{host}/state"
local_dir = "/var/cache"
shared_store = "{{home}}/.cache/preheat"
metrics_listen = "0.0.0.0:9748"
{more}
[inventory]
nvml_library = "{host}/fake-nvml.so"
"""

# Runs in each host's new namespaces, and then keeps them alive.
HOST_SCRIPT = """
hostname "$2"
for place in /run /dev/shm; do mount -t tmpfs -o mode=755 none "$place"; done
chmod 1777 /dev/shm
mount --bind "$1/$2/cache" /var/cache
mount --bind "$1/$2/tmp" /tmp
mount -t overlay -o "lowerdir=$1/etc:/etc" none /etc
ln -s "$1/$2" /run/host
ln -s "$1/munge" /run/munge
ip link set lo up
echo ready
exec sleep infinity
"""


@contextlib.contextmanager
def open_process(pid):
    """A descriptor that keeps referring to this process, even if its pid is reused."""
    process = os.open(f"/proc/{pid}", os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield process
    finally:
        os.close(process)


def kill_if_in(networks, pid):
    """Kills the process if it is in one of these network namespaces, and says whether it did."""
    with contextlib.suppress(OSError), open_process(pid) as process:
        if os.stat("ns/net", dir_fd=process).st_ino in networks:
            signal.pidfd_send_signal(process, signal.SIGKILL)
            return True
    return False


class Cluster:
    def __init__(self, directory, nodes=4, slurm_lines=""):
        self.directory, self.slurm_lines = Path(directory), slurm_lines
        self.nodes = [f"n{number}" for number in range(1, nodes + 1)]
        self.gpus, self.daemons, self.kernel_logs = {}, {}, {}

    def up(self, installation, config=""):
        """`config` goes into each node's preheat.toml, after the top-level keys."""
        self.write_shared_files(installation)
        for host in ["ctl", *self.nodes]:
            self.start_host(host)
            self.kernel_logs[host] = KernelLog(self.directory / host / "kmsg")
            self.configure(host, config)
        munge = self.directory / "munge"
        self.on(
            "ctl",
            "munged",
            f"--key-file={munge}/key",
            f"--log-file={munge}/log",
            f"--seed-file={munge}/seed",
        )
        self.on("ctl", "slurmctld")
        for host in self.nodes:
            self.gpus[host] = FakeGpus(self.directory / host / "installation", installation, 2)
            library = self.directory / host / "fake-nvml.so"
            library.write_bytes((installation / "tests/lib/fake-nvml.so").read_bytes())
            library.with_suffix(".so.txt").write_text(nvml_text(2))
            self.start_daemon(host)
            self.on(host, "slurmd")
        self.wait_until_idle()
        return self

    def write_shared_files(self, installation):
        etc, hooks = self.directory / "etc", self.directory / "etc/preheat/slurm"
        for name in "etc/slurm", "etc/preheat/slurm", "munge", "work", "devices":
            (self.directory / name).mkdir(parents=True)
        (self.directory / "work").chmod(0o1777)
        (self.directory / "bin").symlink_to(installation / "bin")
        (self.directory / "munge/key").write_bytes(os.urandom(128))
        (self.directory / "munge/key").chmod(0o600)
        accounts, groups = Path("/etc/passwd").read_text(), Path("/etc/group").read_text()
        for name, uid in USERS.items():
            home = self.directory / "home" / name
            home.mkdir(parents=True)
            os.chown(home, uid, uid)
            accounts += f"{name}:x:{uid}:{uid}::{home}:/bin/bash\n"
            groups += f"{name}:x:{uid}:\n"
        addresses = [f"{self.address(host)} {host}\n" for host in ["ctl", *self.nodes]]
        for number in range(2):  # Slurm wants a character device for each GPU.
            os.mknod(
                self.directory / f"devices/gpu{number}", 0o20666, os.makedev(1, 3 + 2 * number)
            )

        for hook in "prolog", "task-prolog", "epilog", "health-check":
            text = (REPOSITORY / "deploy/slurm" / hook).read_text()
            (hooks / hook).write_text(text.replace("=/usr/bin", f"={installation}/bin"))
            (hooks / hook).chmod(0o755)
        (etc / "preheat/preheat.toml").symlink_to("/run/host/preheat.toml")
        shipped = (REPOSITORY / "deploy/slurm/slurm.conf").read_text()
        # Tests run the health check themselves, and do not wait for the scheduler.
        shipped = shipped.replace("\nHealthCheck", "\n#HealthCheck").replace(
            "\nSchedulerParameters=", "\nSchedulerParameters=sched_interval=1,batch_sched_delay=0,"
        )
        files = {
            "passwd": accounts,
            "group": groups,
            "hosts": "".join(["127.0.0.1 localhost\n", *addresses]),
            "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
            "slurm/slurm.conf": SLURM_CONF.format(directory=self.directory, nodes=len(self.nodes))
            + shipped
            + self.slurm_lines,
            "slurm/gres.conf": f"Name=gpu File={self.directory}/devices/gpu[0-1]\n",
            "slurm/cgroup.conf": "CgroupPlugin=cgroup/v1\n",
        }
        for name, text in files.items():
            (etc / name).write_text(text)

    @staticmethod
    def address(host):
        """In a network that exists only between the cluster's namespaces."""
        return f"10.213.0.{100 if host == 'ctl' else host[1:]}"

    def holder(self, host):
        return (self.directory / host / "holder").read_text()

    def start_host(self, host):
        for name in "cache", "tmp", "slurm":
            (self.directory / host / name).mkdir(parents=True)
        (self.directory / host / "tmp").chmod(0o1777)
        command = [
            "unshare",
            "--net",
            "--uts",
            "--mount",
            "sh",
            "-ec",
            HOST_SCRIPT,
            "sh",
            self.directory,
            host,
        ]
        holder = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        (self.directory / host / "holder").write_text(str(holder.pid))
        with holder.stdout:
            said = holder.stdout.readline()
        assert said == b"ready\n", said
        if host == "ctl":
            self.on(host, "ip", "link", "add", "eth0", "type", "bridge")
        else:
            self.on(
                "ctl",
                "ip",
                "link",
                "add",
                host,
                "type",
                "veth",
                "peer",
                "eth0",
                "netns",
                holder.pid,
            )
            self.on("ctl", "ip", "link", "set", host, "master", "eth0", "up")
        self.on(host, "ip", "address", "add", f"{self.address(host)}/24", "dev", "eth0")
        self.on(host, "ip", "link", "set", "eth0", "up")

    def configure(self, host, config=""):
        """Takes effect when the host's daemon is next started."""
        text = PREHEAT_TOML.format(host=self.directory / host, more=config)
        if "kernel_log" not in text:
            text = f'kernel_log = "{self.kernel_logs[host].file}"\n{text}'
        (self.directory / host / "preheat.toml").write_text(text)

    def command(self, host, *words, user="root", env=None):
        """The arguments that run a command on a host, with preheat on the PATH."""
        enter = [
            "nsenter",
            "--target",
            self.holder(host),
            "--net",
            "--uts",
            "--mount",
            f"--wdns={self.directory}/work",
        ]
        become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups"]
        variables = plain_environment(USER=user, HOME=f"{self.directory}/home/{user}") | {
            "PATH": f"{self.directory}/bin:/usr/sbin:/usr/bin"
        }
        assignments = [f"{name}={value}" for name, value in (variables | (env or {})).items()]
        return [*enter, *become, "env", "-i", *assignments, *map(str, words)]

    def on(self, host, *words, status=0, timeout=120, **how):
        """Runs a command, and checks its exit status unless that is None."""
        done = subprocess.run(
            self.command(host, *words, **how),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=timeout,
            check=False,
        )
        assert status in (None, done.returncode), f"{words}: {done.stdout}{done.stderr}"
        return done

    def json(self, host, *words, **how):
        return json.loads(self.on(host, "preheat", *words, "--json", **how).stdout)

    def log(self, host):
        file = self.directory / host / "preheatd.log"
        return file.read_text() if file.exists() else ""

    def start_daemon(self, host):
        before = self.log(host).count("is ready")
        command = self.command(host, self.directory / host / "installation/bin/preheatd")
        with (self.directory / host / "preheatd.log").open("a") as log:
            daemon = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        self.daemons[host] = daemon
        wait_for(lambda: self.log(host).count("is ready") > before or daemon.poll() is not None)
        assert daemon.poll() is None, self.log(host)

    def stop_daemon(self, host, how=signal.SIGTERM):
        daemon = self.daemons.pop(host)
        daemon.send_signal(how)
        daemon.send_signal(signal.SIGCONT)
        daemon.wait(30)

    def has_pmix(self):
        """Debian 14 builds Slurm without it."""
        done = self.on("ctl", "srun", "--mpi=list")
        return "pmix" in (done.stdout + done.stderr).split()

    def states(self):
        """Each node's state and reason."""
        lines = self.on("ctl", "sinfo", "-hN", "-o", "%N|%t|%E", status=None).stdout.splitlines()
        return {
            name: (state, reason) for name, state, reason in (line.split("|", 2) for line in lines)
        }

    def full_state(self, node):
        """The set of its base state and flags, and its reason. A resumed node is `not_responding`
        for a moment, so that flag is left out."""
        words = ["sinfo", "-hN", "-p", "all", "-n", node, "-O", "StateComplete:0|,Reason:0"]
        state, reason = self.on("ctl", *words).stdout.strip().split("|", 1)
        flags = set(state.split("+")) - {"not_responding"}
        # Slurm 24.11 without accounting leaves the last reason on a resumed node.
        if flags == {"idle"} and " 24.11." in self.on("ctl", "sinfo", "--version").stdout:
            reason = "none"
        return flags, reason

    def health_check(self, node):
        """Runs it as Slurm would, and gives the node's full state afterwards."""
        self.on(node, "/etc/preheat/slurm/health-check", env={"SLURMD_NODENAME": node})
        return self.full_state(node)

    def resume(self, node):
        """As an operator would. Slurm has the node register again, which this waits for."""
        self.on("ctl", "scontrol", "update", f"NodeName={node}", "State=RESUME")
        wait_for(lambda: self.states()[node][0] == "idle", 60)

    def set_nvml(self, node, count=2, **facts):
        """As in nvml_text. The daemon then takes its inventory anew."""
        draft = self.directory / node / "fake-nvml.so.new"
        draft.write_text(nvml_text(count, **facts))
        draft.rename(draft.with_suffix(".txt"))
        self.on(node, "preheat", "status")

    def for_mpirun(self):
        """The environment in which mpirun reaches the nodes, which have no sshd."""
        agent = self.directory / "work/enter"
        enter = f'nsenter --target "$(cat {self.directory}/$host/holder)" --net --uts --mount'
        agent.write_text(f'#!/bin/sh\nhost=$1\nshift\nexec {enter} sh -c "$*"\n')
        agent.chmod(0o755)
        return {
            "OMPI_MCA_plm_rsh_agent": agent,
            "PRTE_MCA_plm_ssh_agent": agent,
            "OMPI_MCA_btl_tcp_if_include": "eth0",  # Debian 14 would use only the loopback.
        }

    def wait_until_idle(self):
        wait_for(
            lambda: [state for state, _ in self.states().values()] == ["idle"] * len(self.nodes), 60
        )

    def down(self):
        """Kills every process in the cluster's namespaces, which then go too.

        The kernel reuses the number of a namespace that has gone, and another cluster may get it.
        So each namespace is held open until the last process has been looked for.
        """
        with contextlib.ExitStack() as held:
            networks = set()
            for file in self.directory.glob("*/holder"):
                if (namespace := self.open_network(file.read_text())) is not None:
                    held.callback(os.close, namespace)
                    networks.add(os.fstat(namespace).st_ino)
            networks.discard(os.stat("/proc/self/ns/net").st_ino)
            while pids := [pid for pid in parents() if kill_if_in(networks, pid)]:
                wait_for(lambda pids=pids: all_gone(pids))

    def open_network(self, pid):
        """A descriptor of a holder's network namespace, or None if the pid is no holder's now."""
        with contextlib.suppress(OSError), open_process(pid) as process:
            if Path(os.readlink("root/run/host", dir_fd=process)).parent == self.directory:
                return os.open("ns/net", os.O_RDONLY, dir_fd=process)
        return None

"""Each kind of fault in a real Slurm: injected, named, drained, cured and returned.

Every fault comes from a stand-in or a file.
"""

import shlex
import uuid
from collections.abc import Callable
from typing import NamedTuple

import pytest

from fake_gpus import Ports
from harness import wait_for

CONFIG = """
[fleet]
listen = "0.0.0.0:9747"
[check]
timeout = "60s"
deep_load = "100ms"
boot_grace = "0"
reuse = 0
[drain]
enabled = true
"""
ON_REQUEST = 'causes = ["default", "port", "leftover_process"]\n'
BY_HAND = "preheat (resume by hand): "
SLOW_LINK = (
    '[ "$CUDA_VISIBLE_DEVICES" != GPU-fake-1 ] || export FAKE_GPU_LINK_BYTES_PER_SECOND=1e10'
)


class Node:
    """n1, with its stand-ins."""

    def __init__(self, cluster):
        self.cluster, self.gpus, self.log = cluster, cluster.gpus["n1"], cluster.kernel_logs["n1"]
        self.sysfs = cluster.directory / "n1/sys"
        self.ports = Ports(self.sysfs)
        self.config = None

    def configure(self, config):
        if config != self.config:
            self.config = config
            self.cluster.configure("n1", f'sysfs = "{self.sysfs}"\n{config}')
            self.cluster.stop_daemon("n1")
            self.cluster.start_daemon("n1")

    def set(self, nvml="", xid=None, **settings):
        """What is wrong with GPU 1. The rest of the node is healthy."""
        self.ports.set(1)
        self.gpus.set(**settings)
        self.cluster.set_nvml("n1", gpu0="nvlinks=4", gpu1=f"nvlinks=4 {nvml}")
        if xid:
            self.log.xid(1, xid)

    def reboot(self):
        """The daemon finds a new boot id, in n1's own mount namespace, and an empty log."""
        self.cluster.stop_daemon("n1")
        boot_id = self.cluster.directory / f"n1/boot-{uuid.uuid4()}"
        boot_id.write_text(boot_id.name.removeprefix("boot-") + "\n")
        self.cluster.on("n1", "mount", "--bind", boot_id, "/proc/sys/kernel/random/boot_id")
        self.log.file.write_text("")
        self.cluster.start_daemon("n1")
        self.set()

    def check(self):
        return self.cluster.health_check("n1")

    def runs_a_job(self):
        words = ["srun", "--immediate=30", "-w", "n1", "--gres=gpu:2", "true"]
        done = self.cluster.on("ctl", *words, user="alice", status=None)
        wait_for(lambda: not self.cluster.on("ctl", "squeue", "-h").stdout, 60)
        return done.returncode == 0

    def unhealthy(self):
        """What `preheat health` says of it, if anything. It lists no other node."""
        nodes = self.cluster.json("ctl", "health", "-w", "n[1-4]", status=None)["nodes"]
        assert [each["name"] for each in nodes] in ([], ["n1"])
        return nodes[0] if nodes else None

    def metric(self, series):
        lines = self.cluster.on("ctl", "curl", "-sS", "n1:9748/metrics").stdout.splitlines()
        return float(dict(line.rsplit(" ", 1) for line in lines)[f"preheat_{series}"])


@pytest.fixture(scope="module")
def first_node(cluster):
    return Node(cluster)


@pytest.fixture
def node(cluster, first_node):
    """In service, with a pass and no earlier fault."""
    first_node.configure(CONFIG + ON_REQUEST)
    first_node.set()
    cluster.on("n1", "preheat", "check", "--reset-baseline")
    if cluster.full_state("n1")[0] != {"idle"}:
        cluster.resume("n1")
    assert first_node.check() == ({"idle"}, "none")
    return first_node


class Kind(NamedTuple):
    cause: str
    words: str
    inject: Callable
    next_command: str
    cure: Callable = Node.set
    by_hand: bool = False


RESET = "ssh n1 'nvidia-smi --gpu-reset -i 0000:11:00.0 && preheat check --deep'"
REPORT, REBOOT = "preheat report -o n1.html -w n1", "scontrol reboot n1"
KINDS = {
    "failed_remap": Kind("gpu_memory", "remap", lambda n: n.set("remap_failed=1"), REPORT),
    "uncorrected_error": Kind("gpu_memory", "Xid 48", lambda n: n.set("uncorrected=1", 48), RESET),
    "lost": Kind("gpu_lost", "GPU 1", lambda n: n.set("status=15", 79), REBOOT, Node.reboot),
    "unusable": Kind(
        "unusable", "CUDA cannot start", lambda n: n.set(script="export FAKE_GPUS=0"), REBOOT
    ),
    "port": Kind("port", "mlx5_1/1 is down", lambda n: n.ports.set(1, up=False), "ssh n1 'ibstat'"),
    "narrow_link": Kind("pcie", "lanes", lambda n: n.set("lanes=4", script=SLOW_LINK), REBOOT),
    "firmware_hang": Kind(
        "gpu_hang",
        "Xid 119",
        lambda n: n.set("recovery=1", 119),
        RESET,
        lambda n: n.set("recovery=0"),
    ),
    "nvlink": Kind("nvlink", "link 2 is down", lambda n: n.set("nvlinks_down=2"), RESET),
    "power_brake": Kind(
        "gpu_slow",
        "the power brake is on",
        lambda n: n.set("throttles=128", slow="1:60"),
        "preheat check --deep -w n1",
    ),
    "corruption": Kind(
        "gpu_wrong_answer", "GPU 1", lambda n: n.set(fault="flipped_element"), REPORT, by_hand=True
    ),
    "leftover": Kind(
        "leftover_process", "outside any job", lambda n: n.set("processes=1"), "ssh n1 'nvidia-smi'"
    ),
}
IN_CI = ("firmware_hang", "power_brake")


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name in IN_CI else pytest.mark.long) for name in KINDS]
)
def test_a_fault_is_named_drained_cured_and_returned(cluster, node, name):
    kind = KINDS[name]
    drains = f'drains_total{{cause="{kind.cause}"}}'
    drains_before = node.metric(drains)
    kind.inject(node)
    assert not node.runs_a_job()
    state, reason = node.check()
    assert state == {"idle", "drain"}
    assert reason.startswith(f"{BY_HAND if kind.by_hand else 'preheat: '}{kind.cause}: ")
    assert kind.words in reason
    entry = node.unhealthy()
    assert entry["faults"][0]["cause"] == kind.cause.upper()
    assert (entry["slurm_reason"], entry["next_command"]) == (reason, kind.next_command)
    assert node.metric(drains) == drains_before + 1

    kind.cure(node)
    if kind.by_hand:
        assert node.check() == (state, reason)
        cluster.on("ctl", *shlex.split(node.unhealthy()["next_command"]))
    assert node.check() == ({"idle"}, "none")
    assert node.unhealthy() is None
    drain = cluster.json("n1", "status")["nodes"][0]["drain_history"]["drains"][0]
    assert (drain["reason"], drain["resumed"]) == (reason, not kind.by_hand)
    assert node.runs_a_job()


def test_a_gpu_that_is_slow_only_under_load_stays_out_and_so_does_one_that_fails_again(node):
    node.set(slow="1:40")
    drained = node.check()
    # The first two launches are the quick check's.
    node.set(script="[ $(wc -l < launches) -le 2 ] || export FAKE_GPU_SLOW=1:40")
    node.gpus.take_launches()
    assert node.check() == drained
    assert len(node.gpus.take_launches()) > 2
    node.set()
    assert node.check()[0] == {"idle"}

    node.set("remap_failed=1")
    drained = node.check()
    assert drained[1].startswith(BY_HAND)
    assert "failed again within a week" in drained[1]
    node.set()
    assert node.check() == drained
    assert node.metric('drained{resume="by_hand"}') == 1


def test_a_drained_node_is_not_put_under_load_again_and_again_while_draining_is_off(node):
    node.set(slow="1:40")
    drained = node.check()
    node.set()
    node.configure(CONFIG.replace("enabled = true", "enabled = false"))
    assert node.check() == drained
    node.gpus.take_launches()
    assert node.check() == drained
    assert len(node.gpus.take_launches()) == 2


@pytest.mark.long
def test_a_load_that_outlasts_the_health_check_counts_in_the_next(cluster, node):
    node.configure(CONFIG.replace('"100ms"', '"50s"'))
    node.set(slow="1:40")
    drained = node.check()
    node.set()
    assert node.check() == drained
    wait_for(lambda: cluster.json("n1", "history")["verdicts"][0]["deep"], 300)
    node.gpus.take_launches()
    assert node.check()[0] == {"idle"}
    assert len(node.gpus.take_launches()) == 2


def test_an_applications_xid_a_port_and_a_leftover_process_drain_nothing_by_default(node):
    node.configure(CONFIG)
    node.set("processes=1", 13)
    node.ports.set(1, up=False)
    assert node.runs_a_job()
    assert node.check() == ({"idle"}, "none")
    assert {each["cause"] for each in node.unhealthy()["faults"]} == {"PORT", "LEFTOVER_PROCESS"}

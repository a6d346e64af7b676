"""Draining and resuming beside an administrator's orders, in a real Slurm.

Each test has a node to itself, or leaves it as it found it.
"""

import contextlib
import os
import signal

import pytest

from harness import all_gone, wait_for

CONFIG = '[check]\ntimeout = "60s"\nreuse = 0\n[drain]\nenabled = true\nmax_nodes = 4\n'
SLURM_LINES = """
RebootProgram=/bin/true
SuspendProgram=/bin/true
ResumeProgram=/bin/true
SuspendTime=86400
"""


def scontrol(cluster, *words):
    cluster.on("ctl", "scontrol", *words)


def check_with(cluster, node, gpus):
    """Runs the health check with so many GPUs, and gives the state and the reason afterwards."""
    if gpus < 2:
        cluster.on(node, "preheat", "check", "--reset-baseline")  # So that this is no repeat.
    cluster.set_nvml(node, gpus)
    return cluster.health_check(node)


@contextlib.contextmanager
def job_on(cluster, node):
    """It holds no GPU, but Slurm's reboots and power-downs wait for it."""
    words = ["sbatch", "--parsable", "--output=%j.out", "--exclusive", "-w", node]
    job = cluster.on("ctl", *words, "--wrap", "sleep 600", user="alice").stdout.strip()
    # The node is allocated before its prolog ends, and a fault during that would requeue the job.
    wait_for((cluster.directory / f"work/{job}.out").exists, 60)
    yield
    cluster.on("ctl", "scancel", job)


def test_a_drain_keeps_a_pending_reboot_and_the_node_returns_after_it(cluster):
    with job_on(cluster, "n1"):
        scontrol(cluster, "reboot", "reason=new kernel", "n1")
        state, reason = check_with(cluster, "n1", 1)
        assert state == {"allocated", "drain", "reboot_requested"}
        assert reason.startswith("preheat: gpu_lost: ")
        assert reason.endswith("; earlier reason: new kernel")
        assert check_with(cluster, "n1", 2) == (state, reason)
    wait_for(lambda: "reboot_issued" in cluster.full_state("n1")[0], 60)
    assert cluster.health_check("n1")[0] >= {"down", "drain", "reboot_issued"}

    slurmd = int(cluster.on("n1", "cat", "/run/slurmd.pid").stdout)
    os.kill(slurmd, signal.SIGTERM)
    wait_for(lambda: all_gone([slurmd]))
    cluster.on("n1", "slurmd", "-b")  # It reports a reboot.
    wait_for(lambda: cluster.full_state("n1")[0] == {"idle", "drain"}, 60)
    assert cluster.health_check("n1") == ({"idle"}, "none")


def test_a_cured_node_still_powers_down_as_ordered(cluster):
    with job_on(cluster, "n2"):
        _, reason = check_with(cluster, "n2", 1)
        scontrol(cluster, "update", "NodeName=n2", "State=POWER_DOWN_ASAP")
        assert check_with(cluster, "n2", 2) == ({"allocated", "drain", "power_down"}, reason)


@pytest.mark.parametrize("order", ["drain", "down", "fail"])
def test_an_administrators_order_stands_before_and_after_a_fault(cluster, order):
    scontrol(cluster, "update", "NodeName=n3", f"State={order}", "Reason=new fan")
    ordered = cluster.full_state("n3")
    assert check_with(cluster, "n3", 1) == ordered
    assert check_with(cluster, "n3", 2) == ordered
    cluster.resume("n3")

    _, reason = check_with(cluster, "n3", 1)
    assert reason.startswith("preheat: ")
    # A node that is down or failing stays out even with our reason.
    kept = "new fan" if order == "drain" else reason
    scontrol(cluster, "update", "NodeName=n3", f"State={order}", f"Reason={kept}")
    ordered = cluster.full_state("n3")
    assert check_with(cluster, "n3", 2) == ordered
    cluster.resume("n3")


def test_a_node_in_maintenance_is_drained_and_resumed_and_stays_reserved(cluster):
    reservation = ["StartTime=now", "Duration=60", "Users=root", "Flags=maint", "Nodes=n4"]
    scontrol(cluster, "create", "reservation", *reservation)
    reserved = {"idle", "maintenance", "reserved"}
    wait_for(lambda: cluster.full_state("n4")[0] == reserved, 60)
    assert check_with(cluster, "n4", 1)[0] == reserved | {"drain"}
    assert check_with(cluster, "n4", 2)[0] == reserved

    # As release 0.1.0 wrote it before an upgrade.
    old = "Reason=preheat: GPU 1 (0000:11:00.0) is missing"
    scontrol(cluster, "update", "NodeName=n4", "State=DRAIN", old)
    assert cluster.health_check("n4")[0] == reserved

"""Taking a test cluster down kills its own processes, and no others."""

import os
import subprocess
import time

import pytest

from cluster import slurm_cluster
from harness import all_gone, descendants, need, wait_for

pytestmark = pytest.mark.root


@pytest.fixture
def start_in_new_network():
    started = []

    def start():
        command = [need("unshare"), "--net", "sh", "-c", "echo; exec sleep 600"]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE))
        with started[-1].stdout as output:
            output.readline()
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def one_host(workspace, monkeypatch):
    """A cluster with only its controller's namespaces. Teardown sees only this test's children."""
    need("ip")
    monkeypatch.setattr(slurm_cluster, "parents", lambda: descendants(os.getpid()))
    cluster = slurm_cluster.Cluster(workspace, nodes=0)
    for name in "etc", "work":
        (workspace / name).mkdir()
    try:
        cluster.start_host("ctl")
        yield cluster
    finally:
        cluster.down()


def test_a_namespace_made_during_the_teardown_survives(one_host, start_in_new_network, monkeypatch):
    holder = int(one_host.holder("ctl"))
    number = os.stat(f"/proc/{holder}/ns/net").st_ino
    others = []

    def wait_and_make_namespaces(condition):
        wait_for(condition)
        # The kernel frees a namespace a moment after its last process, and hands out the lowest
        # free number. So one of these would get the cluster's.
        while len(others) < 30:
            others.append(start_in_new_network())
            time.sleep(0.03)

    monkeypatch.setattr(slurm_cluster, "wait_for", wait_and_make_namespaces)
    one_host.down()
    assert all_gone([holder])
    assert [each.poll() for each in others] == [None] * 30
    assert number not in {os.stat(f"/proc/{each.pid}/ns/net").st_ino for each in others}


def test_a_holders_pid_that_was_reused_is_left_alone(one_host, start_in_new_network):
    one_host.down()
    other = start_in_new_network()
    (one_host.directory / "ctl/holder").write_text(str(other.pid))
    one_host.down()
    assert other.poll() is None

"""One user's connections, calls and jobs are limited, and the prolog gets its caches meanwhile."""

import contextlib
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from fleet_harness import Munged, fleet_port
from harness import ALICE, BOB, NOTES_TOOL, descendants, need, slurm_job, wait_for
from load import answer_to, field, load

pytestmark = pytest.mark.root


@pytest.fixture
def node(make_node, workspace):
    with Munged(workspace / "munge") as munged:
        made = make_node(NOTES_TOOL + munged.config())
        made.preheat("disable", "checks")
        yield made


def port_of(node, way):
    if way == "socket":
        return None
    return fleet_port(node) if way == "fleet" else node.metrics_address().rpartition(":")[2]


def descriptors(node):
    return len(os.listdir(f"/proc/{node.process.pid}/fd"))


def peak_memory(node):
    status = Path(f"/proc/{node.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) << 10


@contextlib.contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)


def test_a_users_silent_connections_cost_that_user_alone(node):
    before = descriptors(node)
    with load(node, "silent", 1000):
        assert node.shell_job("true", uid=BOB)["unmanaged_reason"] == ""
        assert 250 < descriptors(node) - before < 270
        assert node.prolog_gets_caches(7)
        assert "without managed caches" in node.preheat("run", "true", uid=ALICE).stderr
        assert node.metric("preheat_refusals_total", limit="connections") >= 1000 - 256
    wait_for(lambda: node.preheat("status", uid=ALICE, status=None).returncode == 0)


def test_many_uids_together_cannot_use_up_the_descriptors(make_node):
    node = make_node(start=False)
    command = node.daemon_command()
    node.daemon_command = lambda: [need("prlimit"), "--nofile=1024:1024", *command]
    node.start().preheat("disable", "checks")
    with contextlib.ExitStack() as stack:
        for uid in range(ALICE, ALICE + 5):
            stack.enter_context(load(node, "silent", 256, uid=uid))
        wait_for(lambda: node.metric("preheat_refusals_total", limit="connections") == 4 * 256)
        assert node.prolog_gets_caches(7)


def test_a_full_queue_of_connections_turns_no_prolog_away(node):
    """The daemon is held until the prolog has connected, as if the flood had outrun it."""
    queue = int(Path("/proc/sys/net/core/somaxconn").read_text())
    with stopped(node.process.pid), load(node, "silent", min(queue, socket.SOMAXCONN) + 10):
        assert "temporarily unavailable" in node.preheat("status", uid=BOB, status=3).stderr
        assert "does not respond" in node.preheat("hook", "prolog", env=slurm_job(7)).stderr


@pytest.mark.parametrize(
    ("way", "kind", "count", "method"),
    [
        ("socket", "reconnect", 2, ""),
        ("socket", "flood", 32, "StartJob"),
        pytest.param("socket", "flood", 32, "GetStatus", marks=pytest.mark.long),
        pytest.param("socket", "flood", 32, "ClearCaches", marks=pytest.mark.long),
        pytest.param("fleet", "reconnect", 2, "", marks=pytest.mark.long),
        ("fleet", "flood", 32, "GetStatus"),
        ("metrics", "silent", 500, ""),
        pytest.param("metrics", "scrape", 16, "", marks=pytest.mark.long),
    ],
)
def test_the_prolog_gets_its_caches_during_a_flood(node, way, kind, count, method):
    with load(node, kind, count, method, port=port_of(node, way)):
        assert all(node.prolog_gets_caches(job, BOB) for job in range(1, 4))


@pytest.mark.parametrize(
    ("method", "request_bytes", "allowed", "refusal"),
    [
        ("GetJob", field(1, b"7"), 1000, "may make 100 calls a second"),
        ("ListHistory", b"", 20, "may read the history 2 times a second"),
    ],
)
def test_rates(node, method, request_bytes, allowed, refusal):
    with load(node, "until_refused", 20 * allowed, method, request_bytes) as answers:
        (_, served), (last, _) = answers.items()
        assert served >= allowed
        assert last.startswith("RESOURCE_EXHAUSTED")
        assert refusal in last
        node.preheat("history", uid=BOB)
    assert node.metric("preheat_refusals_total", limit="rate") == 1


@pytest.mark.long
def test_a_users_status_does_not_read_the_devices_each_time(node):
    def last_reading():
        return node.metric("preheat_inventory_timestamp_seconds", source="sysfs")

    readings = set()
    with load(node, "flood", 1, "GetStatus"):
        wait_for(lambda: readings.add(last_reading()) or len(readings) > 4, 60)
    assert max(readings) - sorted(readings)[1] > 1.5


def test_calls_that_wait_for_a_stopped_agent_are_limited(node):
    node.shell_job("true", uid=ALICE)
    (agent,) = descendants(node.process.pid, "cache-agent")
    with stopped(agent), load(node, "at_once", 129, "PruneCaches") as first:
        assert first == {f"RESOURCE_EXHAUSTED uid {ALICE} has 128 calls under way already": 1}
        assert node.prolog_gets_caches(7, BOB)
        assert node.shell_job("true", uid=BOB)["unmanaged_reason"] == ""


@pytest.mark.long
def test_running_jobs_are_limited_and_slurms_are_not(node):
    node.preheat("disable", "caches")  # So that they are quick.
    with contextlib.ExitStack() as stack:
        refusals = []

        def start_more():
            refusals.extend(stack.enter_context(load(node, "until_refused", 1100, "StartJob")))
            return f"RESOURCE_EXHAUSTED uid {ALICE} has 1024 jobs here already" in refusals

        wait_for(start_more, 120)
        assert node.status()["running_jobs"] == 1024
        node.preheat("enable", "caches")
        assert node.prolog_gets_caches(7, ALICE)
    wait_for(lambda: node.status()["running_jobs"] == 1, 60)


@pytest.mark.parametrize(("way", "most"), [("socket", 128 << 10), ("fleet", 16 << 10)])
def test_large_requests_are_refused_and_not_held(node, way, most):
    def answer(kind, size):
        return answer_to(node, "GetStatus", kind=kind, count=size, port=port_of(node, way))

    assert f"larger than max ({most + 1} vs. {most})" in answer("large", most + 1)
    before = peak_memory(node)
    assert answer("compressed", 10 << 20).startswith("UNIMPLEMENTED")
    assert not answer("large", 300 << 20).startswith("OK")
    if "san.so" not in subprocess.check_output(["ldd", node.daemon_command()[0]], text=True):
        assert peak_memory(node) - before < 150 << 20
    assert node.prolog_gets_caches(7)


def test_answers_that_nobody_reads_do_not_pile_up(node):
    reduction = field(1, field(1, 1)) + field(2, 1) + field(4, 1)
    share = field(1, reduction + field(41, b"x" * 1000) * 60)
    assert answer_to(node, "RecordShare", share, count=20) == "OK"
    with load(node, "at_once", 20, "ListHistory") as first:
        assert [answer.split()[0] for answer in first] == ["CANCELLED"]
        assert node.shell_job("true", uid=BOB)["unmanaged_reason"] == ""
    wait_for(lambda: node.preheat("history", uid=ALICE, status=None).returncode == 0)


@pytest.mark.long
def test_a_stopped_agent_does_not_keep_anothers_dead_jobs_running(node):
    def running(uid):
        return next(each for each in caches() if each["uid"] == uid)["running_jobs"]

    def caches():
        return node.json("cache", "list")["caches"]

    with contextlib.ExitStack() as alive, contextlib.ExitStack() as held:
        alive.enter_context(load(node, "calls", 20, "StartJob"))
        (agent,) = descendants(node.process.pid, "cache-agent")
        alive.enter_context(load(node, "calls", 10, "StartJob", uid=BOB))
        held.enter_context(stopped(agent))
        alive.close()
        wait_for(lambda: running(BOB) == 0, 120)
        assert running(ALICE) > 10


def test_the_metrics_port_drops_silent_callers_and_large_requests(node):
    address = ("127.0.0.1", int(port_of(node, "metrics")))
    with socket.create_connection(address, 60) as link:
        assert b"preheat_" not in link.recv(4096)
    with socket.create_connection(address, 60) as link, contextlib.suppress(ConnectionError):
        link.sendall(b"GET /metrics HTTP/1.1\r\nX: " + b"x" * (20 << 10) + b"\r\n\r\n")
        assert b" 200 " not in link.recv(4096)
    assert node.metric("preheat_jobs_running") == 0

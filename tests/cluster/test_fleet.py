"""The fleet's commands in a real Slurm, run from the controller, which has no daemon."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import threading
import time

import pytest

from cluster.rate_limit import rate_limit
from harness import ALICE, REPOSITORY, command_line, parents, wait_for

CONFIG = """
[fleet]
listen = "0.0.0.0:9747"
[check]
timeout = "60s"
deep_load = "100ms"
"""
ALL = "n[1-4]"
SMALL = ["reduce", "--backend", "cpu", "--threads", 1, "--elements", 1000]


def latest(cluster, benchmark):
    """Each node's latest share, where it has one."""
    report = cluster.json("ctl", "history", "-w", ALL, "--benchmark", benchmark)
    results = {node["name"]: node["history"]["results"] for node in report["nodes"]}
    return {name: found[0] for name, found in results.items() if found}


@contextlib.contextmanager
def throttled(cluster, node):
    """The node's rank gets a tenth of the time, as under a CPU quota."""
    network = os.readlink(f"/proc/{cluster.holder(node)}/ns/net")
    done = threading.Event()

    def is_rank(pid):
        with contextlib.suppress(OSError):
            on_node = os.readlink(f"/proc/{pid}/ns/net") == network
            return on_node and "preheat-bench serve" in command_line(pid)
        return False

    def throttle():
        while not (ranks := list(filter(is_rank, parents()))) and not done.wait(0.05):
            pass
        with contextlib.suppress(ProcessLookupError):
            while not done.is_set():
                for how, seconds in (signal.SIGSTOP, 0.02), (signal.SIGCONT, 0.002):
                    os.kill(ranks[0], how)
                    time.sleep(seconds)

    thread = threading.Thread(target=throttle)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def throttled_ends(survey):
    """Nodes that share a busy machine can have other faults by chance, above all of latency."""
    slowest = min(survey["faults"], key=lambda fault: fault["figures"]["bytes_per_second"])
    assert slowest["figures"]["bytes_per_second"] < 2e6
    return slowest["ends"]


def slow_ends(cluster):
    words = ["bench", "links", "-w", ALL, "--message-size", "512K"]
    survey = cluster.json("ctl", *words, status=1)["link_survey"]
    assert len(survey["links"]) == 6
    return throttled_ends(survey)


@pytest.mark.usefixtures("pmix")
def test_a_slowed_node_is_named_and_not_those_that_waited(cluster):
    words = ["stencil", "--backend", "cpu", "--threads", 1, "--size", "8192x8192", "--steps", 3]
    with throttled(cluster, "n3"):
        result = cluster.json(
            "ctl", "bench", *words, "-w", "N[1-4]", "--partition", "other", status=1
        )
    assert result["verified"]
    assert result["stragglers"][0]["host"] == "n3"
    waits = {rank["host"]: rank["waiting_seconds"]["median"] for rank in result["rank_reports"]}
    assert min(waits, key=waits.get) == "n3"

    shares = latest(cluster, "stencil")
    assert [share["share"] for share in shares.values()] == [
        {"nodes": 4, "uid": 0, "by_user": False}
    ] * 4
    assert min(shares, key=lambda node: shares[node]["throughput_bytes_per_second"]) == "n3"
    rows = cluster.on("ctl", "preheat", "history", "-w", ALL, "--benchmark", "stencil").stdout
    assert rows.splitlines()[2].endswith(" n3")


@pytest.mark.usefixtures("pmix")
def test_a_rank_that_starts_late_gets_no_message_before_it_is_ready(cluster, installation):
    late = {"LD_PRELOAD": installation / "tests/lib/late-fence.so"}
    done = cluster.on("ctl", "preheat", "bench", *SMALL, "-w", "n[1-2]", env=late, status=None)
    assert "rank 1 is late" in done.stderr
    assert done.returncode in (0, 1), done.stderr  # A busy machine may have a straggler.


@pytest.mark.usefixtures("pmix")
def test_a_rate_limited_link_is_named(cluster):
    with rate_limit(cluster, "n4", cluster.address("n2")):
        assert slow_ends(cluster) == ["n2", "n4"]
    assert throttled_ends(latest(cluster, "links")["n2"]["link_survey"]) == ["n2", "n4"]
    cluster.on("ctl", "preheat", "report", "-o", "links.html", "-w", ALL, status=1)
    page = (cluster.directory / "work/links.html").read_text()
    assert page.count("<td class='l") == 4 * 4


@pytest.mark.usefixtures("pmix")
def test_a_node_with_only_slow_links_is_named_instead_of_them(cluster):
    with rate_limit(cluster, "n1", "0.0.0.0/0"):
        assert slow_ends(cluster) == ["n1"]


@pytest.mark.usefixtures("pmix")
def test_splitting_an_all_reduce_names_the_rate_limited_node(cluster):
    words = ["allreduce", "--backend", "cpu", "--threads", 1, "--sizes", "1M", "--samples", 1]
    with rate_limit(cluster, "n3", "0.0.0.0/0", rate="16mbit"):
        result = cluster.json("ctl", "bench", *words, "-w", ALL, status=1)
    slowest = min(result["allreduce"]["faults"], key=lambda fault: fault["relative_bandwidth"])
    assert slowest["host"] == "n3"
    communication = result["communication"]
    # Open MPI 5 links its components in, and they cannot be named.
    assert ("btl/tcp" in communication["transport"]) == communication["version"].startswith("4.")
    own = latest(cluster, "allreduce")["n3"]
    assert own["allreduce"]["faults"] == [slowest]
    assert own["throughput_bytes_per_second"] == result["throughput_bytes_per_second"]


@pytest.mark.usefixtures("pmix")
def test_a_users_own_srun_reaches_each_nodes_history(cluster):
    cluster.on(
        "ctl",
        "srun",
        "--mpi=pmix",
        "-w",
        "n[1-2]",
        "-n4",
        "--ntasks-per-node=2",
        "preheat-bench",
        *SMALL,
        user="alice",
    )
    shares = latest(cluster, "reduce")
    assert {node: (share["ranks"], share["share"]) for node, share in shares.items()} == {
        node: (2, {"nodes": 2, "uid": ALICE, "by_user": True}) for node in ("n1", "n2")
    }


def test_mpirun_needs_no_slurm(cluster):
    words = ["bench", *SMALL, "-w", "n[3-4]", "--ranks", 2, "--launcher", "mpirun"]
    result = cluster.json("ctl", *words, env=cluster.for_mpirun(), status=None)
    assert [rank["host"] for rank in result["rank_reports"]] == ["n3", "n3", "n4", "n4"]
    assert latest(cluster, "reduce")["n4"]["checksum"] == result["checksum"]


@pytest.mark.usefixtures("pmix")
def test_an_interrupt_gives_the_nodes_back(cluster):
    words = ["preheat", "bench", "stencil", "--backend", "cpu", "--size", "512x512", "-w", "n1"]
    command = cluster.command("ctl", *words, "--steps", 1000, "--samples", 100000)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as client:
        assert any("stencil" in line for line in client.stderr)
        client.send_signal(signal.SIGINT)
        assert "interrupted" in client.communicate(timeout=60)[1]
    cluster.wait_until_idle()


@pytest.mark.usefixtures("pmix")
def test_the_sweep_measures_the_idle_nodes_alone(cluster):
    sweep = shutil.copy(REPOSITORY / "deploy/slurm/sweep", cluster.directory)
    cluster.wait_until_idle()
    cluster.on("ctl", "scontrol", "update", "NodeName=n[3-4]", "State=DRAIN", "Reason=test")
    before = {name: latest(cluster, name) for name in ("reduce", "links")}
    try:
        # Only the daemons' ranks have a back end for the stand-in GPUs.
        cluster.on("ctl", sweep, env={"PREHEAT_SWEEP_WAIT": "30s", "PREHEAT_GPUS_ON_NODE": "0"})
    finally:
        cluster.on("ctl", "scontrol", "update", "NodeName=n[3-4]", "State=RESUME")
    for name, shares in before.items():
        fresh = [node for node, share in latest(cluster, name).items() if share != shares.get(node)]
        assert fresh == ["n1", "n2"]
    cluster.wait_until_idle()


def test_the_faulty_node_comes_first(cluster):
    cluster.gpus["n2"].set(bytes_per_second=1e12)
    try:
        done = cluster.on("ctl", "preheat", "check", "--fresh", "-w", ALL, status=1)
        status = cluster.on("ctl", "preheat", "status", "-w", ALL, user="alice")
    finally:
        cluster.gpus["n2"].set()
        cluster.on("ctl", "preheat", "check", "--deep", "-w", "n2")
    lines = done.stdout.splitlines()
    assert (lines[0], lines[1].startswith("  slow: ")) == ("n2", True)
    assert lines[-2:] == ["n[1,3-4] (3 nodes)", "  pass: 2 GPUs passed"]
    assert [line for line in status.stdout.splitlines() if line[0] == "n"] == ["n2", lines[-2]]


def test_jobs_are_listed_with_slurms_names(cluster):
    words = ["srun", "-w", "n[2-3]", "--gres=gpu:2", "-J", "my sweep", "printenv", "SLURM_JOB_ID"]
    job = cluster.on("ctl", *words, user="alice").stdout.split()[0]
    wait_for(lambda: not cluster.on("ctl", "squeue", "-h").stdout)

    def listed(user):
        return {
            each["id"]: each for each in cluster.json("ctl", "jobs", "-w", ALL, user=user)["jobs"]
        }

    row = listed("alice")[job]
    assert (row["name"], row["nodes"]) == ("my sweep", ["n2", "n3"])
    assert job not in listed("bob")
    assert [each["gpu_count"] for each in cluster.json("ctl", "job", job)["nodes"]] == [2, 2]


def test_a_jobs_nodes_are_found_through_slurm(cluster):
    words = ["srun", "-w", "n[2-3]", "--gres=gpu:1", "printenv", "SLURM_JOB_ID"]
    job = cluster.on("ctl", *words, user="alice").stdout.split()[0]
    wait_for(lambda: not cluster.on("ctl", "squeue", "-h").stdout)
    for host in "ctl", "n2":
        records = cluster.json(host, "job", job, user="alice")["nodes"]
        assert [(each["node"], each["verdict"]["outcome"]) for each in records] == [
            ("n2", "PASS"),
            ("n3", "PASS"),
        ]
    shown = cluster.on("ctl", "preheat", "job", job).stdout
    assert "on n[2-3] (2 nodes)" in shown
    assert "verdict: pass" in shown
    assert "another user" in cluster.on("ctl", "preheat", "job", job, user="bob", status=2).stdout

    words = ["sbatch", "--parsable", "--array=4-5", "--output=/dev/null", "--wrap", "true"]
    array = cluster.on("ctl", *words, user="alice").stdout.strip()
    wait_for(lambda: not cluster.on("ctl", "squeue", "-h").stdout)
    tasks = {each["id"] for each in cluster.json("ctl", "job", array)["nodes"]}
    (first,) = cluster.json("ctl", "job", f"{array}_4")["nodes"]
    assert tasks == {array, first["id"]} != {array}
    assert "cannot find job 99999" in cluster.on("ctl", "preheat", "job", 99999, status=2).stderr


@pytest.mark.usefixtures("pmix")
def test_a_name_that_only_slurm_knows(cluster):
    hosts = cluster.directory / "work/hosts"
    hosts.write_text(f"{cluster.address('ctl')} ctl\n")
    cluster.on("ctl", "scontrol", "update", "NodeName=n4", f"NodeAddr={cluster.address('n4')}")
    cluster.on("n4", "hostname", "rack2-slot9")
    script = f"mount --bind {hosts} /etc/hosts; preheat status -w n4,n9 --json"
    try:
        report = json.loads(
            cluster.on("ctl", "unshare", "--mount", "sh", "-c", script, status=3).stdout
        )
        result = cluster.json("ctl", "bench", *SMALL, "-w", "n4")
    finally:
        cluster.on("n4", "hostname", "n4")
    assert [node["name"] for node in report["nodes"]] == ["n4"]
    assert [(node["node"], node["reason"]) for node in report["unanswered"]] == [
        ("n9", "unknown name")
    ]
    assert result["rank_reports"][0]["host"] == "n4"
    assert (
        "Slurm has no node n9"
        in cluster.on("ctl", "preheat", "bench", *SMALL, "-w", "n9", status=2).stderr
    )

"""`preheat accept` in a real Slurm, run from the controller, which has no daemon."""

import contextlib
import json
import signal
import subprocess

import pytest

from cluster.rate_limit import rate_limit
from fake_gpus import FakeGpus
from harness import only_line, wait_for

CONFIG = """
[fleet]
listen = "0.0.0.0:9747"
[check]
timeout = "60s"
deep_load = "100ms"
"""
ALL = "n[1-4]"
EVERYWHERE = "0.0.0.0/0"
# Only the daemons' ranks have a back end for the stand-in GPUs.
ACCEPT = ["accept", "--host-buffers", "--duration"]


@pytest.fixture(autouse=True)
def small_gpus(cluster):
    """The benchmarks' sizes follow the memory's."""
    for gpus in cluster.gpus.values():
        gpus.set(free_bytes=2 << 20)


@contextlib.contextmanager
def drained(cluster, node):
    cluster.on("ctl", "scontrol", "update", f"NodeName={node}", "State=DRAIN", "Reason=new")
    try:
        yield
    finally:
        cluster.resume(node)


@contextlib.contextmanager
def steady_network(cluster, **slower):
    """Unlimited links are as fast as the machine's load lets them be, which varies."""
    with contextlib.ExitStack() as limits:
        for node in cluster.nodes:
            limits.enter_context(rate_limit(cluster, node, EVERYWHERE, slower.get(node, "30mbit")))
        yield


def accept(cluster, *words, status, duration=0, **how):
    result = cluster.json("ctl", *ACCEPT, duration, *words, status=status, timeout=900, **how)
    return {node["name"]: node for node in result["nodes"]}


def outcomes(nodes):
    return [node["outcome"] for node in nodes.values()]


def test_drained_nodes_burn_in_and_a_slower_one_is_rejected(cluster):
    """Its GPUs are alike, and within the floor from their peak. Only another node shows it."""
    cluster.gpus["n2"].set(free_bytes=2 << 20, flops=0.8 * 6.4e13)
    with drained(cluster, "n1"):
        words = ["-w", "n[1-2],n4:9", "-o", "two.html", "--save", "two.json"]
        done = cluster.on("ctl", "preheat", *ACCEPT, 0, *words, status=1, timeout=600)
    cluster.on("n2", "preheat", "check", "--reset-baseline")
    assert done.stderr.index("n1 will skip the links") < done.stderr.index("burning in")
    assert done.stdout.startswith("n2\n  rejected\n    GPU 0 is slow: ")
    assert "the all-reduce: its state in Slurm is idle+drain\n      to run that: " in done.stdout
    assert "n4:9\n  incomplete\n    skipped all parts: connection refused" in done.stdout
    saved = json.loads((cluster.directory / "work/two.json").read_text())
    assert [node["rounds"] for node in saved["nodes"]] == [1, 2, 0]
    page = (cluster.directory / "work/two.html").read_text()
    assert ("1650124000001" in page, "<b>57.6 TFLOP/s</b>" in page) == (True, True)


@pytest.mark.long
@pytest.mark.usefixtures("pmix")
def test_exactly_the_slow_gpu_and_the_slow_link_are_rejected(cluster):
    cluster.gpus["n2"].set(free_bytes=2 << 20, slow="1:20")
    with steady_network(cluster, n3="8mbit"):
        nodes = accept(cluster, "-p", "other", duration="5s", status=1)
    cluster.on("n2", "preheat", "check", "--reset-baseline")
    assert outcomes(nodes) == ["ACCEPTED", "REJECTED", "REJECTED", "ACCEPTED"]
    (gpu,), (link,) = nodes["n2"]["reasons"], nodes["n3"]["reasons"]
    assert gpu.startswith("GPU 1 (0000:11:00.0) is slow")
    assert link.startswith("its network is slow")


@pytest.mark.long
@pytest.mark.usefixtures("pmix")
def test_a_saved_result_or_references_judge_too_few_nodes_to_judge_each_other(cluster):
    with steady_network(cluster):
        nodes = accept(cluster, "-w", "n1", "--reference", "n[2-3]", "--save", "1.json", status=0)
        assert {rate["basis"] for rate in nodes["n1"]["rates"] if not rate["joint"]} == {
            "REFERENCE_NODES"
        }
        nodes = accept(cluster, "-w", "n[3-4]", "--against", "1.json", status=0)
        assert nodes["n4"]["rates"][0]["basis"] == "SAVED_RESULT"
    saved = cluster.directory / "work/1.json"
    saved.write_text(saved.read_text().replace("H100", "H200"))
    done = cluster.on("ctl", "preheat", "accept", "-w", ALL, "--against", saved, status=2)
    assert "other hardware" in only_line(done, 2)


@pytest.mark.long
def test_mpirun_tests_the_network_of_a_drained_node(cluster):
    with steady_network(cluster), drained(cluster, "n1"):
        words = ["-w", "n[1-3]", "--launcher", "mpirun"]
        nodes = accept(cluster, *words, status=0, env=cluster.for_mpirun())
    assert outcomes(nodes) == ["ACCEPTED"] * 3


@pytest.mark.long
@pytest.mark.usefixtures("pmix")
def test_reserved_nodes_are_accepted_within_their_reservation(cluster):
    terms = ["ReservationName=new", "Nodes=n[1-3]", "Users=root", "StartTime=now"]
    terms += ["Duration=UNLIMITED", "Flags=MAINT,IGNORE_JOBS"]
    cluster.on("ctl", "scontrol", "create", "reservation", *terms)
    try:
        wait_for(lambda: "reserved" in cluster.full_state("n1")[0], 60)
        with steady_network(cluster):
            nodes = accept(cluster, "-w", ALL, "--reservation", "new", status=3)
    finally:
        wait_for(lambda: not cluster.on("ctl", "squeue", "--noheader").stdout, 60)
        cluster.on("ctl", "scontrol", "delete", "ReservationName=new")
        cluster.wait_until_idle()
    assert outcomes(nodes) == ["ACCEPTED"] * 3 + ["INCOMPLETE"]
    assert nodes["n4"]["skipped"][0]["reason"] == "it is in no reservation"


@pytest.mark.long
def test_a_gpu_that_gives_wrong_answers_is_rejected_at_once(cluster):
    cluster.gpus["n4"].set(free_bytes=2 << 20, fault="wrong_arithmetic")
    nodes = accept(cluster, "-w", "n4", duration="1min", status=1)
    assert "stencil gave a wrong answer" in nodes["n4"]["reasons"][0]
    assert nodes["n4"]["rounds"] == 0


def test_a_node_with_a_job_is_left_alone(cluster):
    job = cluster.on("ctl", "sbatch", "--parsable", "-w", "n3", "--wrap", "sleep 600").stdout
    try:
        wait_for(lambda: cluster.json("n3", "status")["nodes"][0]["running_jobs"], 60)
        cluster.gpus["n3"].take_launches()
        nodes = accept(cluster, "-w", "n3", status=3)
        assert nodes["n3"]["skipped"][0]["reason"] == "a job is running on it"
        done = cluster.on("ctl", "preheat", "accept", "-w", ALL, "--reference", "n3", status=3)
        assert "no reference node can run; n3: a job" in only_line(done, 3)
        assert cluster.gpus["n3"].take_launches() == []
    finally:
        cluster.on("ctl", "scancel", job.strip())
        cluster.wait_until_idle()


def test_an_interrupt_stops_the_nodes_and_still_reports(cluster):
    cluster.gpus["n1"].set(script="sleep 600")
    cluster.gpus["n1"].take_launches()
    words = ["nohup", "preheat", "accept", "-w", "n1", "--duration", "8h", "--json"]
    with subprocess.Popen(cluster.command("ctl", *words), stdout=subprocess.PIPE) as run:
        wait_for(cluster.gpus["n1"].take_launches, 60)
        run.send_signal(signal.SIGHUP)
        with pytest.raises(subprocess.TimeoutExpired):
            run.wait(0.3)
        run.send_signal(signal.SIGINT)
        result = json.loads(run.communicate(timeout=30)[0])
    assert (run.returncode, result["interrupted"]) == (3, True)
    assert result["nodes"][0]["skipped"][0]["reason"] == "interrupted"
    cluster.gpus["n1"].set()
    cluster.on("n1", "preheat", "check", "--fresh")


@pytest.mark.long
@pytest.mark.usefixtures("pmix")
def test_a_node_of_the_first_release_burns_in_but_stays_out_of_the_network(old_release, cluster):
    home = cluster.directory / "n4"
    cluster.stop_daemon("n4")
    (home / "installation").rename(home / "newer")
    FakeGpus(home / "installation", old_release, 2).set(free_bytes=2 << 20)
    config = home / "preheat.toml"
    config.write_text(config.read_text().partition("\n")[2])  # It has no kernel_log.
    try:
        cluster.start_daemon("n4")
        with steady_network(cluster):
            nodes = accept(cluster, "-w", ALL, status=3)
    finally:
        cluster.stop_daemon("n4")
        (home / "installation").rename(home / "older")
        (home / "newer").rename(home / "installation")
        cluster.configure("n4", CONFIG)
        cluster.start_daemon("n4")
    assert outcomes(nodes) == ["ACCEPTED", "ACCEPTED", "ACCEPTED", "INCOMPLETE"]
    assert (nodes["n4"]["rounds"], nodes["n4"]["skipped"][0]["remedy"]) == (1, "upgrade the node")


def test_it_is_for_operators(cluster):
    done = cluster.on("ctl", "preheat", "accept", "-w", ALL, user="alice", status=2)
    assert "operator" in done.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "-w"),
        (["-w", "n[1-5000]"], "the maximum is 4096"),
        (["-w", "n1", "--reference", "N1"], "none is under test"),
        (["-w", ALL, "--duration", "30"], "needs a unit"),
        (["-w", ALL, "--tolerance", "0.1"], '"1%"'),
        (["-w", ALL, "-o", "nowhere/page.html"], "its directory does not exist"),
        (["-w", ALL, "-o", "same", "--save", "./same"], "the same file"),
        (["-w", ALL, "--against", "absent.json"], "No such file"),
        (["-w", ALL, "--against", "/etc/hosts"], "damaged"),
        (["-w", ALL, "--launcher", "mpirun", "--qos", "high"], "needs Slurm"),
    ],
)
def test_bad_usage_is_refused_before_anything_runs(cluster, words, cause):
    assert cause in only_line(cluster.on("ctl", "preheat", "accept", *words, status=2), 2)

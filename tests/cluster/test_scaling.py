"""`preheat scaling`, and what its runs leave in the history and the report."""

import json
import re
import signal
import subprocess

import pytest

from harness import only_line

CONFIG = '[fleet]\nlisten = "0.0.0.0:9747"'
ALL = "n[1-4]"
SUM = ["reduce", "--backend", "cpu", "--threads", 1, "--elements", "1e5", "--samples", 1]


def scaling(cluster, *words):
    """On a busy machine, a run across nodes may name a straggler, and exit with 1."""
    done = cluster.on("ctl", "preheat", "scaling", *words, "--json", status=None)
    assert done.returncode != 3, done.stdout + done.stderr
    return json.loads(done.stdout)["steps"]


@pytest.mark.usefixtures("pmix")
def test_one_command_runs_on_1_2_and_4_nodes(cluster):
    steps = scaling(cluster, *SUM, "-w", ALL)
    assert [(step["nodes"], step["hosts"]) for step in steps] == [
        (1, "n1"),
        (2, "n[1-2]"),
        (4, ALL),
    ]
    assert len({step["result"]["checksum"] for step in steps}) == 1
    times = [step["result"]["seconds"]["median"] for step in steps]
    efficiencies = [times[0] / time / nodes for time, nodes in zip(times, (1, 2, 4), strict=True)]
    assert [step["efficiency"] for step in steps] == pytest.approx(efficiencies)

    history = cluster.on("ctl", "preheat", "history", "-w", ALL).stdout
    assert len(re.findall("^reduce: ", history, re.MULTILINE)) == 3
    trends = cluster.on("ctl", "preheat", "history", "-w", ALL, "--since", "1d").stdout
    assert trends == "Nothing was measured twice in that time on n[1-4] (4 nodes)\n"
    cluster.on("ctl", "preheat", "report", "-o", "page.html", "-w", ALL, status=None)
    page = (cluster.directory / "work/page.html").read_text()
    assert f"{100 * efficiencies[2]:.0f}%<small>at 4 nodes" in page


@pytest.mark.usefixtures("pmix")
def test_an_allreduces_bus_bandwidth_is_not_divided_by_the_nodes(cluster):
    words = ["allreduce", "--backend", "cpu", "--sizes", "1K", "--samples", 1, "--no-split"]
    one, two, three = scaling(cluster, *words, "-w", "n[1-3]")
    assert "rate" not in one
    assert three["rate"] == three["result"]["allreduce"]["points"][0]["bus_bytes_per_second"]
    assert three["efficiency"] == pytest.approx(three["rate"] / two["rate"])


@pytest.mark.usefixtures("pmix")
def test_a_size_that_needs_two_nodes_is_measured_from_there(cluster):
    words = [*SUM, "--memory-limit", "300K", "-w", ALL, "--nodes", "1, 2"]
    one, two = scaling(cluster, *words)
    assert "need" in one["error"]
    assert ("rate" in one, two["efficiency"]) == (False, 1)


@pytest.mark.usefixtures("pmix")
def test_an_interrupt_starts_no_further_run(cluster):
    endless = ["stencil", "--backend", "cpu", "--size", "64x64", "--steps", "1e9", "--threads", 1]
    command = cluster.command("ctl", "preheat", "scaling", *endless, "-w", "n[1-2]")
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as run:
        assert any("stencil: " in line for line in run.stderr)
        run.send_signal(signal.SIGINT)
        output, errors = run.communicate(timeout=60)
    assert (run.returncode, "running on" in errors) == (3, False)
    assert "interrupted" in output


@pytest.mark.usefixtures("pmix")
def test_slurms_gpus_without_a_driver_are_a_failure(cluster):
    words = ["bench", "reduce", "--elements", 1000, "-w", "n[1-2]", "--ranks", 1]
    done = cluster.on("ctl", "preheat", *words, status=3)
    assert "the node has 2 GPUs, but the run can use none" in done.stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["reduce"], "-w"),
        (["reduce", "-w", "n1"], "at least 2"),
        (["links", "-w", "n[1-2]"], "at least 3"),
        (["reduce", "-w", ALL, "--nodes", "2,8"], "more than the 4"),
        (["reduce", "-w", ALL, "--nodes", "0,2"], "--nodes"),
        (["startup", "-w", ALL], "startup"),
    ],
)
def test_bad_usage_gets_one_line(cluster, words, cause):
    assert cause in only_line(cluster.on("ctl", "preheat", "scaling", *words, status=2), 2)

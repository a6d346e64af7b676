"""Runs that no daemon launched, and the links between a node's own ranks."""

import subprocess

import pytest

from harness import ALICE, BOB, as_user, only_line, plain_environment

THROUGHPUT = "preheat_bench_throughput_bytes_per_second"


def bench(node, uid=None):
    command = [node.installation / "bin/preheat-bench", "reduce", "--elements", "1000"]
    environment = plain_environment(PREHEAT_RUN_DIR=str(node.run_dir))
    how = {"env": environment, "capture_output": True, "text": True, "timeout": 60}
    return subprocess.run([*command, "--backend", "cpu"], check=True, **how, **as_user(uid))


@pytest.mark.root
def test_a_users_results_stay_apart_from_the_operators(node):
    bench(node)
    operators = node.metric(THROUGHPUT, source="operator")
    startup = node.metric("preheat_startup_seconds")
    complaints = [bench(node, ALICE).stderr for _ in range(21)]
    assert complaints[:20] == [""] * 20
    assert "may record 20 results a minute" in complaints[20]

    for _ in "before a restart", "after it":
        assert node.metric(THROUGHPUT, source="operator") == operators > 0
        assert node.metric(THROUGHPUT, source="user") > 0
        assert node.metric("preheat_startup_seconds") == startup
        shares = [result["share"] for result in node.json("history", "--limit", 1)["results"]]
        assert [(share["uid"], share["by_user"]) for share in shares] == [(ALICE, True), (0, False)]
        node.stop()
        node.start()
    assert len(node.json("history", uid=BOB)["results"]) == 1
    assert "verdict" not in node.status()


@pytest.mark.root
def test_a_user_cannot_pass_for_an_operator(node, workspace):
    # A verified reduce on one rank, whose share says uid 0 and not by a user; then one with NaN.
    claim = b"\x0a\x02\x08\x01\x10\x01\x20\x01\x9a\x03\x02\x08\x01"
    for content, status in (claim, 0), (claim + b"\x41" + b"\xff" * 8, 2), (b"\xff", 2):
        (workspace / "share").write_bytes(content)
        with (workspace / "share").open() as share:
            node.preheat("record-share", stdin=share, uid=ALICE, status=status)
    (result,) = node.json("history")["results"]
    assert result["share"] == {"nodes": 1, "uid": ALICE, "by_user": True}


def test_links_between_one_nodes_ranks(node):
    result = node.json("bench", "links", "--ranks", 3, "--message-size", "64K")
    links = result["link_survey"]["links"]
    assert result["verified"]
    assert [(link["first"][-1], link["second"][-1]) for link in links] == [
        ("0", "1"),
        ("0", "2"),
        ("1", "2"),
    ]
    assert all(min(link["figures"].values()) > 0 for link in links)
    assert len(node.json("history")["results"]) == 1
    assert node.metric("preheat_bench_link_latency_seconds") > 0


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["links"], "needs two ranks"),
        (["links", "-w", "localhost"], "needs two nodes"),
        (["links", "--message-size", "13"], "multiple of 8"),
        (["reduce", "--account", "ops"], "need -w"),
        (["reduce", "-w", "localhost", "--launcher", "mpirun", "--account", "a"], "needs Slurm"),
    ],
)
def test_bad_usage_gets_one_line(node, words, cause):
    assert cause in only_line(node.preheat("bench", *words, status=2), 2)

"""The wall clock jumps by years, for the daemon and its helpers alone."""

import os
import shlex
from pathlib import Path

import pytest

from harness import NOTES_TOOL, counts, is_sanitized, wait_for

FORWARD, BACK = "+3650d", "-3650d"


@pytest.fixture
def set_clock(workspace):
    def set_to(offset):
        (workspace / "clock.new").write_text(offset)
        (workspace / "clock.new").rename(workspace / "clock")

    set_to("+0")
    return set_to


@pytest.fixture
def make_node(make_node, workspace, installation, set_clock):
    """The daemon makes its children's environment, so a script sets each program's clock."""
    libraries = list(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))
    if not libraries:
        pytest.skip("needs libfaketime")
    if is_sanitized(installation):
        pytest.skip("libfaketime cannot be loaded before a sanitizer")
    variables = {
        "LD_PRELOAD": libraries[0],
        "FAKETIME_TIMESTAMP_FILE": workspace / "clock",
        "FAKETIME_NO_CACHE": 1,
        "FAKETIME_DONT_FAKE_MONOTONIC": 1,
        "FAKETIME_FORCE_MONOTONIC_FIX": 0,
        "NO_FAKE_STAT": 1,
    }
    settings = shlex.join(f"{name}={value}" for name, value in variables.items())
    programs = workspace / "installation/bin"
    programs.mkdir(parents=True)
    for program in (installation / "bin").iterdir():
        if program.name in ("preheatd", "preheat-helper"):
            os.link(program, programs / f"real-{program.name}")
            script = f'#!/bin/sh\nexec env {settings} {programs}/real-{program.name} "$@"\n'
            (programs / program.name).write_text(script)
            (programs / program.name).chmod(0o755)
        else:
            os.link(program, programs / program.name)
    return lambda config="": make_node(config + NOTES_TOOL, installation=programs.parent)


def held(node):
    return sorted(path.name for path in node.cache("notes").iterdir())


def year_of(job):
    return int(job["finished_at"][:4])


def test_a_jump_forward_ages_nothing(node, set_clock):
    old = node.shell_job("echo x > $NOTES/a")
    with node.running_job("echo x > $NOTES/b") as during:
        set_clock(FORWARD)
        wait_for(lambda: "the clock jumped forward by 3650 days" in node.log())
    assert year_of(during) - year_of(old) in (9, 10)
    assert node.metric("preheat_clock_jumps_total", direction="forward") == 1

    for _ in "the same agent", "a new one":
        node.preheat("cache", "prune")
        assert held(node) == ["a", "b"]
        assert node.json("job", old["id"])["nodes"][0]["id"] == old["id"]
        assert "jumped forward" in node.problems()
        node.stop()
        node.start()
    node.preheat("cache", "prune", "--unused-for", "1ms")
    assert held(node) == []


def test_nor_does_one_while_the_daemon_is_stopped(node, set_clock):
    old = node.shell_job("echo x > $NOTES/a")
    node.stop()
    set_clock(FORWARD)
    assert counts(node.start().shell_job("cat $NOTES/a"), "notes") == (1, 0)
    assert node.json("job", old["id"])["nodes"][0]["id"] == old["id"]
    assert "jumped forward" in node.problems()


def test_nor_does_the_correction_of_a_jump_back(node, set_clock):
    set_clock(BACK)
    wait_for(lambda: node.metric("preheat_clock_jumps_total", direction="back") == 1)
    assert "the clock jumped back by 3650 days" in node.problems()
    old = node.shell_job("echo x > $NOTES/a")
    set_clock("+0")
    assert counts(node.shell_job("cat $NOTES/a"), "notes") == (1, 0)
    node.stop()
    assert node.start().json("job", old["id"])["nodes"][0]["id"] == old["id"]


def test_after_a_jump_back_the_least_recently_used_still_goes_first(make_node, set_clock):
    node = make_node('[cache]\nmax_size_per_user = "1M"\n')
    for name in "cbad":
        set_clock(BACK if name == "d" else "+0")
        node.shell_job(f"head -c 300K /dev/zero > $NOTES/{name}")
    wait_for(lambda: len(held(node)) == 3)
    assert held(node) == ["a", "b", "d"]


def test_a_pass_runs_out_on_time_after_a_jump_back(make_node, set_clock):
    node = make_node('[check]\nreuse = "1s"\ntimeout = "60s"\n')
    first = node.json("check", status=None)
    if first["outcome"] != "PASS":
        pytest.skip("the CPU is too busy to pass")
    set_clock(BACK)
    wait_for(lambda: not node.json("check", status=None)["reused"], 60)
    newest, *_, oldest = node.json("history")["verdicts"]
    assert year_of(newest) < year_of(oldest)
    assert node.stop() == 0

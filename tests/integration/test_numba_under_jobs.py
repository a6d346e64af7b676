"""A user who always has a job on the node still gets Numba's new entries, and never wrong code."""

import pickle
import subprocess

import pytest

from harness import python_with

BY_HAND = 'publish_interval = "1d"\nrestore_wait = "20s"'


@pytest.fixture
def call(installation):
    command = [python_with("numba"), installation / "tests/programs/numba_types.py"]
    return lambda node, *types: node.job(*command, *types)["stdout"].strip()


def test_new_entries_hit_grow_and_travel_on(make_peer, call):
    first, busy = make_peer(sharing=BY_HAND), make_peer(sharing=BY_HAND)
    with busy.running_job():
        assert call(first, "int", "float") == "6 1.0 0"
        first.preheat("cache", "sync")
        busy.shell_job("true")
        # A process that is saving this function just now takes the first free number as its own.
        assert not list(busy.cache("numba").rglob("*.[0-9].nbc"))
        assert busy.json("cache", "sync")["published_entries"] == "0"
        assert call(busy, "float", "complex", "int") == "1.0 2j 6 2"
        assert busy.json("cache", "sync")["published_entries"] == "1"
    assert call(first, "complex", "int", "float") == "2j 6 1.0 3"


def test_two_nodes_files_are_never_mixed(make_peer, call):
    first, busy = make_peer(sharing=BY_HAND), make_peer(sharing=BY_HAND)
    with busy.running_job():
        call(busy, "complex")
        busy.preheat("cache", "sync")
        subprocess.run(["cp", "-a", busy.cache("numba"), busy.directory / "before"], check=True)
        assert call(first, "int", "complex") == "6 2j 1"
        first.preheat("cache", "sync")
        busy.shell_job("true")
        subprocess.run(["diff", "-r", busy.cache("numba"), busy.directory / "before"], check=True)


def test_an_index_that_is_not_understood_waits_until_no_job_is_running(make_peer):
    first, busy = make_peer(sharing=BY_HAND), make_peer(sharing=BY_HAND)
    with busy.running_job():
        with first.running_job():
            for name in "f.nbi", "f.1.nbc":
                (first.cache("numba") / name).write_bytes(pickle.dumps({"signature": 1}))
        first.preheat("cache", "sync")
        assert busy.shell_job("ls $NUMBA_CACHE_DIR")["stdout"] == ""
    assert busy.shell_job("ls $NUMBA_CACHE_DIR")["stdout"] == "f.1.nbc\nf.nbi\n"

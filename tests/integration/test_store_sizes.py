"""Caches of many entries, and of huge ones."""

import contextlib
import os
import re
import shutil
import subprocess
import threading
import zlib

import pytest

from harness import descendants, is_sanitized, memory_of, wait_for
from network_store import NetworkStore

BY_HAND = 'publish_interval = "1d"'
FAST = f'{BY_HAND}\npublish_rate = "10 GB/s"'
TOGETHER = """
[tools.graphs]
directories = { GRAPHS = "" }
lockstep = true
entry = '^([^/]+)$'
share = true
"""


def packs(store):
    return list(store.glob("*/*.pack"))


def restored_bytes(node):
    return node.metric("preheat_store_bytes_total", operation="restore") or 0


@contextlib.contextmanager
def peak_memory(node):
    """The list then holds the most that the daemon's helpers had in memory together."""
    peak, done = [0], threading.Event()

    def sample():
        while not done.wait(0.02):
            with contextlib.suppress(OSError, TypeError):
                peak[0] = max(peak[0], sum(map(memory_of, descendants(node.process.pid))))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield peak
    finally:
        done.set()
        sampler.join()


@pytest.mark.parametrize(
    ("entries", "mebibytes"), [(1, 200), pytest.param(8, 480, marks=pytest.mark.long)]
)
def test_huge_entries_stream(make_peer, installation, entries, mebibytes):
    """In JAX's format, whose check reads every byte."""
    first, second = make_peer(sharing=FAST), make_peer(sharing=FAST)
    first.shell_job("true")
    for number in range(entries):
        stream, block = zlib.compressobj(0), os.urandom(16 << 20)
        with (first.cache("jax") / f"{number}-cache").open("wb") as file:
            file.writelines(stream.compress(block) for _ in range(mebibytes // 16))
            file.write(stream.flush())
    with peak_memory(first) as publishing:
        assert first.json("cache", "sync", timeout=900)["published_entries"] == str(entries)
    with peak_memory(second) as restoring:
        second.shell_job("true")
        wait_for(lambda: len(list(second.cache("jax").iterdir())) == entries, 900)
    subprocess.run(["diff", "-r", first.cache("jax"), second.cache("jax")], check=True)
    print(f"publishing {publishing[0] / 1e6:.0f} MB, restoring {restoring[0] / 1e6:.0f} MB")
    assert max(publishing + restoring) < 150e6 or is_sanitized(installation)


def test_a_slow_upload_holds_up_no_small_entry(make_peer, store):
    first = make_peer(sharing='publish_interval = "300ms"\npublish_rate = "4 MB/s"')
    first.shell_job("head -c 200M /dev/urandom > $NOTES/huge")
    wait_for(lambda: list(store.glob("*/draft.*")))
    first.shell_job("echo x > $NOTES/small")
    wait_for(lambda: packs(store))
    assert make_peer().shell_job("ls $NOTES")["stdout"] == "small\n"


@pytest.mark.root
def test_a_slow_download_holds_up_no_small_entry(make_peer, workspace, installation):
    with NetworkStore(workspace / "net", installation, microseconds=50_000) as network:
        first = make_peer(root=network.backing, sharing=FAST)
        second = make_peer(root=network.path, sharing='restore_wait = "100ms"')
        first.shell_job("echo x > $NOTES/old; head -c 200M /dev/urandom > $NOTES/huge")
        first.preheat("cache", "sync")
        second.shell_job("true")
        wait_for((second.cache("notes") / "old").exists)
        first.shell_job("echo x > $NOTES/new")
        first.preheat("cache", "sync")
        second.shell_job("true")
        wait_for((second.cache("notes") / "new").exists)
        assert not (second.cache("notes") / "huge").exists()


def test_a_huge_entry_that_changes_during_its_upload_leaves_no_pack(make_peer, store):
    first = make_peer(sharing=f'{BY_HAND}\npublish_rate = "10 MB/s"')
    first.shell_job("head -c 20M /dev/urandom > $NOTES/huge")
    with first.spawn("cache", "sync") as sync:
        wait_for(lambda: list(store.glob("*/draft.*")))
        with (first.cache("notes") / "huge").open("r+b") as file:
            file.seek(19 << 20)
            file.write(b"changed")
        assert sync.wait(60) == 0
    assert not list(store.glob("*/*"))
    assert first.json("cache", "sync")["published_entries"] == "1"


def test_compaction_carries_a_huge_entry_that_has_a_second_copy(make_peer, store):
    node = make_peer(sharing=FAST)
    node.shell_job("head -c 17M /dev/urandom > $NOTES/huge")
    node.preheat("cache", "sync")
    (pack,) = packs(store)
    shutil.copy(pack, re.sub(r"\w+\.pack$", "0.pack", str(pack)))
    node.preheat("cache", "sync")
    (merged,) = packs(store)
    assert merged != pack
    reader = make_peer(sharing='restore_wait = "20s"')
    reader.shell_job("true")
    wait_for((reader.cache("notes") / "huge").exists)
    subprocess.run(["diff", "-r", node.cache("notes"), reader.cache("notes")], check=True)


@pytest.mark.root
def test_entries_that_came_too_late_for_one_job_are_kept_for_the_next(
    make_peer, workspace, installation
):
    with NetworkStore(workspace / "net", installation, microseconds=50_000) as network:
        first = make_peer(TOGETHER, root=network.backing, sharing=FAST)
        second = make_peer(TOGETHER, root=network.path, sharing=f'{BY_HAND}\nrestore_wait = "2s"')
        first.shell_job("head -c 15M /dev/urandom > $GRAPHS/a; echo x > $GRAPHS/b")
        first.preheat("cache", "sync")
        with second.running_job(after="ls $GRAPHS") as job:
            fetched = wait_for(lambda: restored_bytes(second), 60)
        assert job["stdout"] == ""
        assert second.shell_job("ls $GRAPHS")["stdout"] == "a\nb\n"
        wait_for(lambda: second.metric("preheat_store_entries_total", operation="restore"))
        assert restored_bytes(second) == fetched


@pytest.mark.parametrize("files", [2000, pytest.param(100_000, marks=pytest.mark.long)])
def test_a_large_inductor_cache_is_fetched_once(make_peer, store, installation, files):
    first, second = make_peer(sharing=FAST), make_peer(sharing='restore_wait = "100ms"')
    first.shell_job("true")
    cache = first.cache("inductor")
    for number in range(files):
        (cache / f"{number % 256:02x}").mkdir(exist_ok=True)
        (cache / f"{number % 256:02x}/c{number}.py").write_text(os.urandom(500).hex())
    with peak_memory(first) as publishing:
        first.preheat("cache", "sync", timeout=900)
    with peak_memory(second) as restoring, second.running_job():
        wait_for(lambda: restored_bytes(second), 900)
    count = "find -L $TORCHINDUCTOR_CACHE_DIR/ -name '*.py' | wc -l"
    assert second.shell_job(count)["stdout"] == f"{files}\n"
    assert restored_bytes(second) == sum(pack.stat().st_size for pack in packs(store))
    print(f"publishing {publishing[0] / 1e6:.0f} MB, restoring {restoring[0] / 1e6:.0f} MB")
    assert max(publishing + restoring) < 300e6 or is_sanitized(installation)

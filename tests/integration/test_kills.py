"""kill -9 of the daemon or a child of its, at a random moment of each kind of work."""

import contextlib
import json
import os
import random
import shutil
import signal
import time
from collections import Counter
from pathlib import Path

import pytest

from harness import all_gone, command_line, descendants, parents, wait_for

# An entry is a directory, which is whole once it has its last file.
BUNDLES_TOOL = """
[tools.bundles]
directories = { BUNDLES = "" }
entry = '^([^/]+)/'
counted = '.'
share = true
required = ['/last$']
"""
BUNDLE_FILES = ("code", "data", "last")
BENCH = ["bench", "stencil", "--size", "512x512", "--steps", 20, "--ranks", 2, "--json"]


def content(path):
    return random.Random(str(path)).randbytes(6000)


def whole_entries(node):
    """Those in sight, which must all be whole."""
    found = set()
    for entry in node.local_dir.glob("*/*/*/bundles/*"):
        for name in BUNDLE_FILES:
            assert (entry / name).read_bytes() == content(f"bundles/{entry.name}/{name}"), entry
        found.add(f"bundles/{entry.name}")
    for entry in node.local_dir.glob("*/*/*/notes/*"):
        assert entry.read_bytes() == content(f"notes/{entry.name}"), entry
        found.add(f"notes/{entry.name}")
    return found


def signal_all(pids, number):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


class Ordeal:
    """A node, and all that it has acknowledged. Each kind of work gives the command to disturb."""

    def __init__(self, node, seed):
        self.node, self.random = node, random.Random(seed)
        self.published, self.results, self.made = set(), [], 0
        self.durations, self.kills = {}, Counter()
        # The daemon hands its PATH down, which tells its offspring even once they are orphans.
        self.mark = f"{node.directory}/mark"
        node.environment["PATH"] += f":{self.mark}"
        node.start()

    def processes(self):
        found = []
        for pid in parents():
            with contextlib.suppress(OSError):
                if self.mark.encode() in Path(f"/proc/{pid}/environ").read_bytes():
                    found.append(pid)
        return found

    def publishing(self):
        source = self.node.directory / "source"
        for number in range(self.made, self.made + 20):
            for path in f"notes/{number}", *(f"bundles/{number}/{name}" for name in BUNDLE_FILES):
                (source / path).parent.mkdir(parents=True, exist_ok=True)
                (source / path).write_bytes(content(path))
        self.made += 20
        copy = "cp notes/* $NOTES; for f in code data last; do (cd bundles; cp --parents */$f $BUNDLES) done"
        self.node.shell_job(f"cd {source}; {copy}")
        shutil.rmtree(source)
        local = whole_entries(self.node)
        return ["cache", "sync"], lambda _: self.published.update(local)

    def restoring(self):
        self.node.preheat("cache", "prune", "--unused-for", "0s")
        return ["run", "--", "true"], lambda _: None

    def evicting(self):
        self.node.shell_job("true")
        return ["cache", "prune", "--unused-for", "0s"], lambda _: None

    def benchmarking(self):
        return BENCH, lambda output: self.results.append(json.loads(output))

    def kill_one(self):
        """Says whom, if it found anybody alive."""
        daemon = self.node.process.pid
        children = {pid: command_line(pid) for pid in descendants(daemon)}
        if not children or self.random.random() < 0.3:
            self.node.stop(signal.SIGKILL)
            wait_for(lambda: not self.processes())
            whole_entries(self.node)
            self.node.start()
            return "daemon"
        victim = self.random.choice(list(children))
        orphans = descendants(victim)
        signal_all([victim], signal.SIGKILL)
        wait_for(lambda: all_gone([victim, *orphans]))
        # Nobody may tidy up before we have looked, or move an entry while we do.
        signal_all([daemon], signal.SIGSTOP)
        signal_all(frozen := self.processes(), signal.SIGSTOP)
        try:
            wait_for(lambda: all(is_still(pid) for pid in frozen))
            whole_entries(self.node)
        finally:
            signal_all(frozen, signal.SIGCONT)
        roles = ("cache-agent", "store-worker", "spawner", "probe", "mpirun", "preheat-bench")
        return next((role for role in roles if role in children[victim]), "other")

    def disturb(self, work):
        """The first time only tells how long the work takes."""
        command, acknowledge = work()
        began = time.monotonic()
        with self.node.spawn(*command) as client:
            if work in self.durations:
                time.sleep(self.random.uniform(0.1, 1) * self.durations[work])
            if work in self.durations and client.poll() is None:
                self.kills[work.__name__, self.kill_one()] += 1
            else:
                client.wait(120)
                self.durations[work] = time.monotonic() - began
            output = client.communicate(timeout=120)[0]
        if client.returncode == 0:
            acknowledge(output)


def is_still(pid):
    states = []
    for stat in Path(f"/proc/{pid}/task").glob("*/stat"):
        with contextlib.suppress(OSError):
            states.append(stat.read_text().rpartition(")")[2].split()[0])
    return set(states) <= set("TZX")


@pytest.mark.parametrize("kills", [16, pytest.param(200, marks=pytest.mark.long)])
def test_kills_leave_nothing_partial_lost_or_running(make_peer, kills):
    seed = int(os.environ.get("PREHEAT_SEED", random.randrange(1 << 30)))
    print(f"PREHEAT_SEED={seed}")
    node = make_peer(BUNDLES_TOOL, sharing='publish_interval = "1d"', start=False)
    ordeal = Ordeal(node, seed)
    works = [ordeal.publishing, ordeal.restoring, ordeal.evicting, ordeal.benchmarking]
    while ordeal.kills.total() < kills:
        for work in works:
            if ordeal.kills.total() < kills:
                ordeal.disturb(work)
    print(sorted(ordeal.kills.items()), len(ordeal.published), len(ordeal.results))

    history = node.json("history", "--limit", 1000)["results"]
    assert ordeal.results
    assert [result for result in ordeal.results if result not in history] == []
    assert ordeal.published
    for reader in node, make_peer(BUNDLES_TOOL):
        reader.shell_job("true")
        wait_for(
            lambda reader=reader: (
                len(list(reader.local_dir.glob("*/*/*/[bn]*/*"))) >= len(ordeal.published)
            )
        )
        reader.stop()
        assert whole_entries(reader) >= ordeal.published
    wait_for(lambda: not ordeal.processes())

#!/usr/bin/env python3
"""Times a Llama job in a read-only environment without bytecode, with and without the python cache.

Run it as root, with that environment's Python. Each timed job is a whole `preheat run` on emptied
storage, so it restores all that it uses. The two kinds take turns, $ROUNDS times.
"""

import json
import os
import shutil
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness import ALICE, Node, copy_installation, open_directory

ROUNDS = int(os.environ.get("ROUNDS", "3"))


class Setup:
    """A node with a store of its own. Its user cannot write to the environment."""

    def __init__(self, directory, installation, **variables):
        store, home = directory.with_suffix(".store"), directory.with_suffix(".home")
        for own in store, home:
            own.mkdir()
            os.chown(own, ALICE, ALICE)
        self.node = Node(directory, installation, flags=["--shared-store", f"{store}/{{uid}}"])
        environment = dict(os.environ, HOME=str(home), USER="alice", **variables)
        self.how = {"uid": ALICE, "env": environment, "timeout": 900}
        self.program = installation / "tests/programs/llama_step.py"
        self.name, self.times, self.losses = directory.name, [], set()

    def run(self, kind):
        began = time.perf_counter()
        done = self.node.preheat("run", "--", sys.executable, self.program, **self.how)
        seconds = time.perf_counter() - began
        summary = [line for line in done.stderr.splitlines() if line.startswith("preheat:")]
        print(f"{self.name}, {kind}: {seconds:.1f} s", done.stdout.strip(), *summary, sep="\n  ")
        self.losses.add(json.loads(done.stdout)["loss"])
        return seconds

    def fill(self):
        self.node.start()
        if "PREHEAT_WITH" in self.how["env"]:
            print(self.node.preheat("warm", "--bytecode", sys.prefix, **self.how).stdout)
        self.run("cold")
        self.node.preheat("cache", "sync", **self.how)

    def time_restored(self):
        self.node.stop()
        self.node.empty_storage()
        self.node.start()
        self.times.append(self.run("restored"))


def main():
    sys.stdout.reconfigure(line_buffering=True)
    installation, workspace = copy_installation(), open_directory()
    setups = [
        Setup(workspace / "without", installation),
        Setup(workspace / "with", installation, PREHEAT_WITH="python"),
    ]
    try:
        with ThreadPoolExecutor() as pool:
            list(pool.map(Setup.fill, setups))
        for _ in range(ROUNDS):
            for setup in setups:
                setup.time_restored()
        old, new = (statistics.median(setup.times) for setup in setups)
        print(f"medians: {old:.1f} s and {new:.1f} s, {old / new:.2f} times as fast (target 1.6)")
        print("losses:", *(sorted(setup.losses) for setup in setups))
    finally:
        for setup in setups:
            setup.node.stop()
        shutil.rmtree(workspace)
        shutil.rmtree(installation)


if os.geteuid() != 0:
    sys.exit("This needs root, to run the jobs as another user.")
main()

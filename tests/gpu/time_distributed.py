#!/usr/bin/env python3
"""Times a Llama's first compiled step on two ranks that share the GPU: time_distributed.py [MODE...]

"Local" is one job with both ranks, on a warm node. In "cold" and "restored" each rank is a job that
spans nodes, and the storage was emptied first. "Mixed" has one rank on the warm node and one on a
node that has nothing. The modes (ddp, fsdp, tp) run at the same time, and take $ROUNDS turns each.
"""

import json
import os
import shutil
import socket
import statistics
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness import Node, copy_installation, open_directory

ROUNDS = int(os.environ.get("ROUNDS", "3"))
BOTH_RANKS = 'RANK=1 "$@" & RANK=0 "$@"; wait $!'


def rendezvous(local_ranks):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    place = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "WORLD_SIZE": "2"}
    return dict(os.environ, **place, LOCAL_WORLD_SIZE=str(local_ranks))


class Mode:
    def __init__(self, name, workspace, installation):
        self.name, self.steps, self.losses = name, defaultdict(list), set()
        self.command = [sys.executable, installation / "tests/programs/llama_step.py", name]
        store = ["--shared-store", f"{workspace}/{name}-{{uid}}"]
        self.warm = Node(workspace / name, installation, flags=store)
        self.cold = Node(workspace / f"{name}.cold", installation)

    def record(self, kind, jobs):
        ranks = [
            json.loads(line) for job in jobs for line in job.stdout.splitlines() if "{" in line
        ]
        self.steps[kind].append(max(rank["step_seconds"] for rank in ranks))
        self.losses |= {rank["loss"] for rank in ranks}
        told = [line for job in jobs for line in job.stderr.splitlines() if "inductor:" in line]
        print(
            f"{self.name}, {kind}: {self.steps[kind][-1]:.2f} s, losses {self.losses}",
            *told,
            sep="\n  ",
        )

    def run_local(self):
        command = ["sh", "-ec", BOTH_RANKS, "sh", *self.command]
        self.record("local", [self.warm.preheat("run", "--", *command, env=rendezvous(2))])

    def run_across(self, kind, *nodes):
        environment = rendezvous(1)

        def rank(number):
            own = environment | {"RANK": str(number)}
            return nodes[number].preheat("run", "--", *self.command, env=own, timeout=300)

        with ThreadPoolExecutor(2) as pool:
            self.record(kind, list(pool.map(rank, range(2))))

    def measure(self):
        self.run_across("cold", self.warm.start(), self.warm)
        self.warm.preheat("cache", "sync")
        if self.name == "tp":
            self.run_across("mixed", self.warm, self.cold.start())
        for _ in range(1 if self.name == "tp" else ROUNDS):
            self.warm.stop()
            self.warm.empty_storage()
            self.run_across("restored", self.warm.start(), self.warm)
            self.run_local()

    def summary(self):
        median = {kind: statistics.median(times) for kind, times in self.steps.items()}
        times = ", ".join(f"{kind} {seconds:.2f} s" for kind, seconds in median.items())
        ratio = median["restored"] / median["local"]
        return f"{self.name}: {times}; restored over local {ratio:.2f}; losses {self.losses}"


def main(names):
    sys.stdout.reconfigure(line_buffering=True)
    installation, workspace = copy_installation(), open_directory()
    modes = [Mode(name, workspace, installation) for name in names]
    try:
        with ThreadPoolExecutor() as pool:
            list(pool.map(Mode.measure, modes))
        print(*(mode.summary() for mode in modes), sep="\n")
    finally:
        for mode in modes:
            mode.warm.stop()
            mode.cold.stop()
        shutil.rmtree(workspace)
        shutil.rmtree(installation)


main(sys.argv[1:] or ["ddp", "fsdp", "tp"])

#!/usr/bin/env python3
"""Times real JIT programs cold, warm, restored, and warm without preheat: time_caches.py [NAME...]

Cold, warm and restored are times of the whole `preheat run`. "Restored" empties the local storage
first, so it includes the start of the agent. "Watched" is the program's own time in the warm run, and
"unwatched" the same with the same directories and no daemon. They take turns, $ROUNDS times.
"""

import os
import shutil
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from gpu.jit_workloads import ENVIRONMENT, WORKLOADS, command_of
from harness import Node, copy_installation, open_directory

ROUNDS = int(os.environ.get("ROUNDS", "5"))
WARM_KINDS = ("restored", "warm", "watched", "unwatched")
BASE = dict(os.environ) | ENVIRONMENT
STOPWATCH = ["bash", "-ec", 'began=$EPOCHREALTIME; "$@" >&2; echo "$began $EPOCHREALTIME"', "-"]


def own_time(done):
    began, ended = map(float, done.stdout.split())
    return ended - began


def summary(job):
    uses = ", ".join(
        f"{use['tool']} {use.get('hits')}/{use.get('misses')}" for use in job["activity"]["tools"]
    )
    return f"delay {job['delay_seconds']:.3f} s, hits/misses {uses}"


def measure(node, command):
    times = defaultdict(list)

    def managed(kind):
        began = time.perf_counter()
        done = node.preheat("run", "--", *STOPWATCH, *command, env=BASE, timeout=900)
        times[kind].append(time.perf_counter() - began)
        if len(times[kind]) == 1:
            print(f"  {kind}: {times[kind][0]:.2f} s, {summary(node.report_of(done.stderr))}")
        return own_time(done)

    def watched():
        times["watched"].append(managed("warm"))

    def unwatched():
        node.stop()
        done = subprocess.run(
            [*STOPWATCH, *command], env=given, cwd="/", capture_output=True, check=True
        )
        times["unwatched"].append(own_time(done))
        node.start()

    managed("cold")
    print(f"  {node.json('cache', 'sync')}")
    lines = node.preheat("run", "--", "env", "-0", env=BASE).stdout.split("\0")
    given = dict(line.split("=", 1) for line in lines if line)
    for number in range(ROUNDS):
        node.empty_storage()
        managed("restored")
        for run in (watched, unwatched) if number % 2 == 0 else (unwatched, watched):
            run()
        print(f"  {number + 1}:", ", ".join(f"{kind} {times[kind][-1]:.3f}" for kind in WARM_KINDS))
    median = {kind: statistics.median(samples) for kind, samples in times.items()}
    for kind, samples in times.items():
        print(f"  {kind}: {median[kind]:.3f} s ({min(samples):.3f} to {max(samples):.3f})")
    print(f"  restored may take {1.1 * median['warm'] + 0.2:.3f} s")
    print(f"  watching costs {median['watched'] / median['unwatched'] - 1:+.1%}")


def main(names):
    sys.stdout.reconfigure(line_buffering=True)
    installation, workspace = copy_installation(), open_directory()
    try:
        for name in names:
            print(name)
            node = Node(
                workspace / name,
                installation,
                flags=["--shared-store", f"{workspace}/{name}-{{uid}}"],
            )
            try:
                measure(node.start(), command_of(name, installation))
            finally:
                node.stop()
    finally:
        shutil.rmtree(workspace)
        shutil.rmtree(installation)


main(sys.argv[1:] or WORKLOADS)

#!/usr/bin/env python3
"""Times `preheat-bench allreduce` beside its baseline, in turns, and prints the ratio of speeds.

Over MPI the baseline is a bare MPI_Allreduce loop on CPU ranks. With --nccl-tests it is that
program, with two ranks on one GPU. The exit status is 1 when the target is missed.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

BUILD = Path(os.environ.get("PREHEAT_BUILD_DIR", Path(__file__).resolve().parents[2] / "build"))
TARGET = 0.97
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
MPIRUN += ["--mca", "pml", "ob1", "--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo"]
# What preheat-bench asks for by default, so that the baseline waits in the same way.
MPIRUN += ["--mca", "mpi_yield_when_idle", "1"]
# NCCL takes two ranks on one GPU only from different hosts.
AS_TWO_HOSTS = ["env", "NCCL_SOCKET_IFNAME=lo", "NCCL_IB_DISABLE=1", "NCCL_TESTS_DEVICE=0"]
AS_TWO_HOSTS += ["sh", "-c", 'NCCL_HOSTID=host$OMPI_COMM_WORLD_RANK exec "$@"', "-"]


def output_of(ranks, *command):
    words = [*MPIRUN, "-np", str(ranks), *map(str, command)]
    return subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True, timeout=600).stdout


def sweep(ranks, *options, under=()):
    text = output_of(ranks, *under, BUILD / "bin/preheat-bench", "allreduce", "--json", *options)
    return json.loads(text)["allreduce"]["points"]


def against_mpi(arguments):
    points = sweep(arguments.ranks, "--backend", "cpu", "--sizes", arguments.sizes or "8:64M")
    work = [point[field] for point in points for field in ("bytes", "iterations")]
    times = output_of(arguments.ranks, BUILD / "tests/bin/preheat-mpi-baseline", *work)
    return points, [float(time) for time in times.split()]


def against_nccl_tests(arguments):
    sizes = arguments.sizes or "1M:64M"
    points = sweep(2, "--library", "nccl", "--sizes", sizes, under=AS_TWO_HOSTS)
    limits = ["-b", points[0]["bytes"], "-e", points[-1]["bytes"], "-f", 2]
    table = output_of(2, *AS_TWO_HOSTS, arguments.nccl_tests, *limits)
    rows = [line.split() for line in table.splitlines() if " float " in line]
    return points, [1e-6 * float(row[5]) for row in rows]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nccl-tests", metavar="ALL_REDUCE_PERF", help="built with MPI=1")
    parser.add_argument("--ranks", type=int, default=4, help="over MPI")
    parser.add_argument("--sizes")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    measure = against_nccl_tests if arguments.nccl_tests else against_mpi
    by_size, by_round = {}, []
    for _ in range(arguments.rounds):
        ratios = []
        for point, baseline in zip(*measure(arguments), strict=True):
            ours = point["seconds"]["median"]
            by_size.setdefault(point["bytes"], []).append((ours, baseline))
            ratios.append(baseline / ours)
        by_round.append(statistics.geometric_mean(ratios))
    print(f"{'bytes':>10} {'preheat, µs':>12} {'baseline, µs':>13} {'ratio':>6}")
    for size, pairs in by_size.items():
        ours, baseline = map(statistics.median, zip(*pairs, strict=True))
        print(f"{size:>10} {1e6 * ours:12.2f} {1e6 * baseline:13.2f} {baseline / ours:6.2f}")
    ratio = statistics.median(by_round)
    print(
        f"Geometric mean over the sizes: {ratio:.3f}, the median of rounds from "
        f"{min(by_round):.3f} to {max(by_round):.3f}. The target is {TARGET}."
    )
    return 0 if ratio >= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())

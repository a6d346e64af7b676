#!/usr/bin/env python3
"""Prints preheat's rates beside their baselines and targets, on an NVIDIA GPU and on the CPU.

By default it runs the build's preheat-bench. To measure through client, daemon and MPI, give the
command that takes a benchmark's name and options:

    tests/gpu/compare_with_baselines.py -- preheat bench
"""

import argparse
import json
import os
import subprocess
import sys
from functools import cached_property
from pathlib import Path

BUILD = Path(os.environ.get("PREHEAT_BUILD_DIR", Path(__file__).resolve().parents[2] / "build"))
VALUE_BYTES = {"fp32": 4, "fp64": 8}
RATE = "throughput_bytes_per_second"
UPDATES = "cell_updates_per_second"


def json_from(*command):
    words = [str(word) for word in command]
    try:
        return json.loads(subprocess.run(words, stdout=subprocess.PIPE, check=True).stdout)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"compare_with_baselines: {error}")


def show(title, ours, theirs, baseline, target=None, note=""):
    """Rates are in GB/s, or in 10^9 cells a second."""
    verdict = (
        "" if target is None else f"{target:5.2f} {'' if ours >= target * theirs else 'MISSED'}"
    )
    figures = f"{ours / 1e9:9.1f}{theirs / 1e9:9.1f} {baseline:20}{ours / theirs:6.3f}"
    print(f"{title:36}{figures} {verdict:13}{note}".rstrip(), flush=True)


class Comparison:
    def __init__(self, bench):
        self.bench = bench

    @cached_property
    def gpu(self):
        baselines = json_from(BUILD / "tests/bin/preheat-baselines")
        print(baselines["device"])
        return baselines

    def on_gpu(self, arguments, precision):
        uuid = self.gpu["gpu_uuid"]
        options = ["--precision", precision, "--backend", "cuda", "--json"]
        result = json_from(*self.bench, *arguments.split(), *options)
        if {rank["gpu_uuid"] for rank in result["rank_reports"]} != {uuid}:
            sys.exit(f"compare_with_baselines: the baselines ran on {uuid}, but preheat did not")
        return result

    def sums(self, precision):
        cub = self.gpu[precision]["cub_sum"]
        for exponent in range(16, 30):
            ours = self.on_gpu(f"reduce --elements 2^{exponent}", precision)[RATE]
            target = 1.2 if exponent <= 20 else 0.99
            show(f"sum of 2^{exponent}, {precision}", ours, cub[str(exponent)], "CUB", target)

    def reproducible(self, precision):
        exponent = 28 if precision == "fp32" else 27
        ours = self.on_gpu(f"reduce --elements 2^{exponent} --reproducible", precision)[RATE]
        theirs = self.gpu[precision]["cub_sum"][str(exponent)]
        show(f"reproducible sum of 1 GiB, {precision}", ours, theirs, "CUB's plain sum", 0.9)

    def sweeps(self, precision):
        copy = self.gpu[precision]["copy"]
        for title, options, target in [
            ("16384²", "--size 16384x16384", 0.9),
            ("16384² with norm", "--size 16384x16384 --norm", 0.9),
            ("768³", "--size 768x768x768", 0.96),
        ]:
            result = self.on_gpu(f"stencil {options} --samples 3", precision)
            show(f"{title}, {precision}", result[RATE], copy, "copy", target, result["variant"])
        bound = copy / (2 * VALUE_BYTES[precision])
        for title, size, target in [
            ("16384²", "16384x16384", 9.5 if precision == "fp32" else 8),
            ("768³", "768x768x768", 1.8),
        ]:
            result = self.on_gpu(f"stencil --size {size} --fuse auto --samples 5", precision)
            row = f"{title} fused, {precision}, cells"
            show(row, result[UPDATES], bound, "single-sweep bound", target, result["variant"])

    def graphs(self, precision):
        graph, stream = (
            self.on_gpu(f"stencil --size 256x256 --launch {launch}", precision)[UPDATES]
            for launch in ("graph", "stream")
        )
        show(f"256² as a graph, {precision}, cells", graph, stream, "stream", 2)

    def spills(self, precision):
        for title, problem in [
            ("sum", f"reduce --elements {2**32 // VALUE_BYTES[precision]}"),
            ("sweep", "stencil --size 16384x32768 --steps 2"),
        ]:
            options = "--memory-limit 2G --fallback host --samples 3"
            result = self.on_gpu(f"{problem} {options}", precision)
            spill, seconds = result["spill"], result["seconds"]["median"]
            ours = (spill["uploaded_bytes"] + spill["downloaded_bytes"]) / seconds
            note = f"{result['limit']['fraction_of_ceiling']:.3f} of the {result['limit']['bound']}"
            note = f"{note.lower()} ceiling; {spill['uploaded_bytes'] / seconds / 1e9:.1f} up"
            show(f"spilled {title}, {precision}", ours, self.gpu["upload"], "pinned", 0.85, note)

    def cpu(self, precision):
        stream = json_from(BUILD / "tests/bin/preheat-cpu-baselines")
        options = ["--precision", precision, "--backend", "cpu", "--json"]
        elements = 2**31 // VALUE_BYTES[precision]
        result = json_from(*self.bench, "reduce", "--elements", elements, *options)
        device = f"{result['rank_reports'][0]['device']}, {stream['threads']} threads"
        show(f"CPU sum of 2 GiB, {precision}", result[RATE], stream["sum"], "sum loop", 0.9, device)
        ours = json_from(*self.bench, "stencil", "--size", "16384x16384", *options)[RATE]
        show(f"CPU 16384², {precision}", ours, stream["scale"], "STREAM scale", 0.9)
        show(f"CPU 16384², {precision}", ours, stream["memcpy"], "memcpy")


def main():
    groups = ["sums", "reproducible", "sweeps", "graphs", "spills", "cpu"]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", action="append", choices=groups, help="may be repeated")
    parser.add_argument("--precision", action="append", choices=list(VALUE_BYTES))
    parser.add_argument("bench", nargs="*", metavar="WORD", default=[BUILD / "bin/preheat-bench"])
    arguments = parser.parse_args()

    comparison = Comparison(arguments.bench)
    print(f"{'medians, in GB/s or Gcell/s':36}{'preheat':>9}{'baseline':>9}{'ratio':>27} target")
    for group in arguments.only or groups:
        for precision in arguments.precision or VALUE_BYTES:
            getattr(comparison, group)(precision)


if __name__ == "__main__":
    main()

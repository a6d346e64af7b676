#!/usr/bin/python3
"""Times fresh checks on this node's real GPUs, and shows what faulty back ends get.

    tests/gpu/time_check.py [--build DIR] [--runs N] [--deep]

It runs a daemon of its own. The exit status is 1 when a check did not pass or a faulty one did.
--deep needs nvidia-smi, and PyTorch for its baseline.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LOAD_SECONDS = 12
# The part of the load that runs on the tensor cores.
TENSOR_SECONDS = LOAD_SECONDS * 5 / 6


class Daemon:
    def __init__(self, build, directory):
        self.directory = directory
        for part in "bin", "lib":
            shutil.copytree(build / part, directory / part)
        (directory / "preheat.toml").write_text(f'[check]\ndeep_load = "{LOAD_SECONDS}s"\n')
        flags = {"config": "preheat.toml", "run-dir": "run", "local-dir": "local"}
        words = [f"--{flag}={directory / name}" for flag, name in flags.items()]
        command = [directory / "bin/preheatd", *words, "--metrics-listen=off"]
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        if not any("is ready" in line for line in self.process.stderr):
            sys.exit("preheatd did not start")

    def check(self, *flags):
        """The seconds that the whole command took, and what it printed."""
        environment = os.environ | {"PREHEAT_RUN_DIR": str(self.directory / "run")}
        start = time.perf_counter()
        done = subprocess.run(
            [self.directory / "bin/preheat", "check", *flags],
            env=environment,
            stdout=subprocess.PIPE,
            text=True,
            check=False,
        )
        return time.perf_counter() - start, done.stdout

    def verdict(self, *flags):
        seconds, output = self.check("--json", *flags)
        return seconds, json.loads(output)


def spread(values):
    return (
        f"least {min(values):.4g}, median {statistics.median(values):.4g}, most {max(values):.4g}"
    )


def time_fresh_checks(daemon, runs):
    results = [daemon.verdict("--fresh") for _ in range(runs)]
    failures = [verdict["reason"] for _, verdict in results if verdict["outcome"] != "PASS"]
    print(f"{runs - len(failures)} of {runs} fresh checks passed", *failures, sep="\n  ")
    print(f"seconds: {spread([seconds for seconds, _ in results])}; first {results[0][0]:.3f}")
    print(f"over 1.0 s: {sum(seconds > 1 for seconds, _ in results)}")
    rates = {}
    for _, verdict in results:
        for finding in verdict["findings"]:
            for figure in finding["figures"]:
                rates.setdefault(figure["quantity"], []).append(figure["value"])
    for quantity, values in rates.items():
        print(f"{quantity.lower()}: {spread(values)}")
    units = {
        each["verified_compute_units"] for _, verdict in results for each in verdict["findings"]
    }
    print("SMs whose tensor cores were verified:", *sorted(units))
    reused = [daemon.verdict() for _ in range(20)]
    print(f"reused, seconds: {spread([seconds for seconds, _ in reused])}")
    print(f"reused, in the daemon: {spread([verdict['seconds'] for _, verdict in reused])}")
    return not failures


def time_deep_check(daemon):
    """cuBLAS goes first, so it has the cooler GPU."""
    baseline = [sys.executable, Path(__file__).with_name("cublas_bf16.py"), str(TENSOR_SECONDS)]
    cublas = float(subprocess.check_output(baseline))
    meter = ["nvidia-smi", "--id=0", "--query-gpu=power.draw,enforced.power.limit"]
    meter += ["--format=csv,noheader,nounits", "--loop-ms=200"]
    with subprocess.Popen(meter, stdout=subprocess.PIPE, text=True) as process:
        seconds, verdict = daemon.verdict("--deep")
        process.terminate()
        watts, limits = zip(*(map(float, line.split(",")) for line in process.stdout), strict=True)
    print(f"deep: {verdict['outcome']} in {seconds:.1f} s {verdict['reason']}")
    if verdict["outcome"] != "PASS":
        return False
    print(daemon.check()[1], end="")
    rates = {each["quantity"]: each["value"] for each in verdict["findings"][0]["figures"]}
    own = rates["SUSTAINED_TENSOR"]
    print(f"sustained bf16: {own:.4g}, cuBLAS {cublas:.4g}, ratio {own / cublas:.3f}")
    share = statistics.median(watts) / limits[0]
    print(f"watts over the whole deep check: {spread(watts)}; median over limit {share:.3f}")
    return True


def install_back_end(daemon, module):
    modules = daemon.directory / "lib/preheat"
    if not (modules / "real-cuda.so").exists():
        (modules / "cuda.so").rename(modules / "real-cuda.so")
    shutil.copy(module, modules / "cuda.so")


def flipped_bit_is_named(daemon, build):
    install_back_end(daemon, build / "tests/lib/flipped_bit.so")
    seconds, verdict = daemon.verdict("--fresh")
    print(f"one flipped bit on SM 11: {seconds:.2f} s, {verdict['blame']}: {verdict['reason']}")
    return verdict["outcome"] == "WRONG_ANSWER" and "on SM 11, " in verdict["reason"]


def slowed_is_caught(daemon, build):
    install_back_end(daemon, build / "tests/lib/slowed_gpu.so")
    outcomes = []
    for when in "with history", "without history":
        seconds, verdict = daemon.verdict("--fresh")
        print(f"15% slower, {when}: {seconds:.2f} s, {verdict['blame']}: {verdict['reason']}")
        outcomes.append(verdict["outcome"])
        daemon.check("--reset-baseline")
    return outcomes == ["SLOW", "SLOW"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[2] / "build")
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--deep", action="store_true", help="also one deep check, beside cuBLAS")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as directory:
        daemon = Daemon(arguments.build, Path(directory))
        try:
            passed = time_fresh_checks(daemon, arguments.runs)
            if arguments.deep:
                passed &= time_deep_check(daemon)
            passed &= slowed_is_caught(daemon, arguments.build)
            passed &= flipped_bit_is_named(daemon, arguments.build)
            return 0 if passed else 1
        finally:
            daemon.process.terminate()
            daemon.process.communicate()


if __name__ == "__main__":
    sys.exit(main())

#!/usr/bin/env python3
"""Compares the estimated saving with the measured one: saving.py [NAME...]

Each round runs a program cold, and then on an emptied node that gets the entries through the store.
The measured saving is the difference between the two whole `preheat run`s. A first cold run, which
also fills the page cache and Python's bytecode, is left out. $ROUNDS says how many follow.
"""

import os
import shutil
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from gpu.jit_workloads import ENVIRONMENT
from harness import Node, copy_installation, open_directory, python_with

ROUNDS = int(os.environ.get("ROUNDS", "3"))
TOLERANCE = 0.3
# The module that its interpreter needs, and its command below an installation's tests.
PROGRAMS = {
    "pocl": (None, "bin/opencl-kernels 1"),
    "pocl-8": (None, "bin/opencl-kernels 1 8"),
    "jax": ("jax", "programs/jax_training_step.py"),
    "torch-cpu": ("torch", "programs/torch_cpu_model.py"),
    "ptx": (None, "bin/ptx-modules"),
    "thrust": (None, "bin/thrust-modules"),
    "cupy": ("cupy", "programs/cupy_kernels.py"),
    "torch": ("torch", "programs/torch_encoder.py"),
}
WITHOUT_GPU = ["pocl", "pocl-8", "jax", "torch-cpu"]


def timed_job(node, command, environment):
    began = time.perf_counter()
    done = node.preheat("run", "--", *command, env=environment, timeout=900)
    return time.perf_counter() - began, node.report_of(done.stderr)["activity"]


def compare(node, command, environment):
    """The estimate's error in one round, as a fraction of the measured saving."""
    node.preheat("cache", "clear")
    cold, _ = timed_job(node, command, environment)
    node.preheat("cache", "sync")
    node.stop()
    shutil.rmtree(node.local_dir)
    node.start()
    warm, activity = timed_job(node, command, environment)
    estimate = activity.get("estimated_saving", {}).get("seconds", 0)
    error = estimate / (cold - warm) - 1
    print(
        f"  cold {cold:.2f} s, restored {warm:.2f} s: saved {cold - warm:.2f} s, "
        f"estimated {estimate:.2f} s ({error:+.0%})"
    )
    return error


def measure(name, installation, workspace):
    module, line = PROGRAMS[name]
    program, *arguments = line.split()
    command = [*([python_with(module)] if module else []), installation / "tests" / program]
    command += arguments
    environment = dict(os.environ) | ENVIRONMENT
    flags = ["--shared-store", f"{workspace}/{name}-{{uid}}"]
    node = Node(workspace / name, installation, flags=flags)
    try:
        timed_job(node.start(), command, environment)
        return statistics.median(compare(node, command, environment) for _ in range(ROUNDS))
    finally:
        node.stop()


def main(names):
    sys.stdout.reconfigure(line_buffering=True)
    installation, workspace = copy_installation(), open_directory()
    errors = []
    try:
        for name in names:
            print(name)
            errors.append(measure(name, installation, workspace))
            print(f"  median error {errors[-1]:+.0%}; the target is within {TOLERANCE:.0%}")
    finally:
        shutil.rmtree(workspace)
        shutil.rmtree(installation)
    return any(abs(error) > TOLERANCE for error in errors)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or WITHOUT_GPU))

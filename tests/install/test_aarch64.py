"""The cross build of tests/run-platforms, under qemu-user, against this machine's build."""

import json
import subprocess

import pytest

from harness import REPOSITORY, from_run_platforms, need
from ranks import PROGRAM

PROGRAMS = REPOSITORY / "build-aarch64/bin"


@pytest.fixture(params=["neoverse-n1", "max,sve128=on"])
def emulator(request):
    """Without SVE, and with vectors as wide as Grace's."""
    root = from_run_platforms("PREHEAT_AARCH64_ROOT")
    return [need("qemu-aarch64"), "-cpu", request.param, "-L", root]


@pytest.mark.parametrize(
    "problem",
    [
        "reduce --elements 100003",
        "reduce --elements 100003 --reproducible",
        "reduce --elements 100003 --reproducible --precision fp64",
        "reduce --elements 10007 --op min",
        "reduce --elements 10007 --op max",
        "reduce --elements 10007 --op dot",
        "stencil --size 1021x5 --steps 20",
        "stencil --size 131x127 --steps 31 --fuse 12 --norm",
        "stencil --size 131x127 --steps 31 --precision fp64",
        "stencil --size 67x37x31 --steps 5 --norm",
    ],
)
def test_the_checksums_are_those_of_x86_64(emulator, problem):
    words = f"{problem} --backend cpu --threads 2 --samples 1 --json".split()
    there = json.loads(subprocess.check_output([*emulator, PROGRAMS / PROGRAM.name, *words]))
    here = json.loads(subprocess.check_output([PROGRAM, *words]))
    assert there["verified"]
    assert there["checksum"] == here["checksum"] != ""


@pytest.mark.parametrize("name", ["preheat", "preheatd"])
def test_the_client_and_the_daemon_start(emulator, name):
    there = subprocess.check_output([*emulator, PROGRAMS / name, "--version"])
    assert there == subprocess.check_output([PROGRAM.with_name(name), "--version"])

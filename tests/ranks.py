"""Runs preheat-bench alone or under mpirun, where ranks can pose as several nodes with fake GPUs."""

import json
import os
import re
import subprocess
from pathlib import Path

from fake_gpus import FakeGpus

BUILD = Path(os.environ.get("PREHEAT_BUILD_DIR", Path(__file__).resolve().parents[1] / "build"))
PROGRAM = BUILD / "bin/preheat-bench"
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
# Spares each launch the probing of network hardware, and each failure a second's grace.
MPIRUN += ["--mca", "pml", "ob1", "--mca", "btl", "self,vader"]
MPIRUN += ["--mca", "odls_base_sigkill_timeout", "0", "--mca", "oob_tcp_if_include", "lo"]
# Open MPI leaks, which would fail a sanitized build. Runs without it are still checked.
MPIRUN += ["-x", "LSAN_OPTIONS=detect_leaks=0"]
MPIRUN_MESSAGE = re.compile(r"^-{70,}\n(.*\n)*?-{70,}\n|^\[\S+\] PMIX ERROR: .*\n", re.M)


def command_for(arguments, ranks=0, program=PROGRAM):
    words = arguments.split() if isinstance(arguments, str) else arguments
    return [*([*MPIRUN, "-np", str(ranks)] if ranks else []), program, *words]


def run_ranks(arguments, ranks=0, program=PROGRAM, **environment):
    """Leaves out what mpirun adds to a failure, since Open MPI 5 has no --quiet."""
    done = subprocess.run(
        command_for(arguments, ranks, program),
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=90,
        check=False,
    )
    done.stderr = MPIRUN_MESSAGE.sub("", done.stderr)
    return done


def result_of(done, status=0):
    assert done.returncode == status, done.stdout + done.stderr
    result = json.loads(done.stdout)
    assert result["verified"] == (status == 0)
    return result


def fake_nccl(installation):
    """The variables that select the stand-in. The real library would use the network."""
    directory = installation / "tests/lib/fake-nccl"
    assert directory.exists(), "the target fake_nccl is not built"
    return {"LD_LIBRARY_PATH": str(directory)}


class FakeCluster:
    def __init__(self, directory, installation):
        self.gpus = FakeGpus(directory, installation, 8)
        self.installation, self.libraries = installation, installation / "tests/lib"

    def run(self, arguments, hosts, fault=("", ""), gpu_aware=False, **settings):
        """`hosts` has a letter for each rank: its node. `fault` is the stand-in NCCL's."""
        settings |= fake_nccl(self.installation)
        settings |= {"FAKE_NCCL_FAULT": fault[0], "FAKE_NCCL_RANKS": fault[1]}
        settings |= {"SLURMD_NODENAME": f"$(echo {hosts} | cut -c$((OMPI_COMM_WORLD_RANK + 1)))"}
        if gpu_aware:
            settings |= {"LD_PRELOAD": self.libraries / "gpu_aware_mpi.so"}
            settings |= {"ASAN_OPTIONS": "$ASAN_OPTIONS:verify_asan_link_order=0"}
        self.gpus.set("\n".join(f'export {name}="{value}"' for name, value in settings.items()))
        program = self.gpus.directory / "bin/preheat-bench"
        return run_ranks(f"{arguments} --json", len(hosts), program)

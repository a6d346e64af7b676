#!/usr/bin/python3
"""Times Slurm's hooks as whole scripts, with a pass to reuse and nothing to restore. It needs root.

The GPUs are the real ones if there are any, and stand-ins otherwise. The first series keeps the user's
agent running, as a job array does; in the second each job has to start one.
"""

import os
import shutil
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from fake_gpus import FakeGpus, nvml_text
from harness import (
    ALICE,
    NOTES_TOOL,
    REPOSITORY,
    Node,
    all_gone,
    as_user,
    copy_installation,
    descendants,
    open_directory,
    plain_environment,
    wait_for,
)

HOOKS = ["prolog", "task-prolog", "epilog"]


def run_job(workspace, number, times=None):
    job = {
        "SLURM_JOB_ID": number,
        "SLURM_JOB_UID": ALICE,
        "SLURM_JOB_GID": ALICE,
        "SLURM_JOB_GPUS": 0,
    }
    environment = plain_environment(**{name: str(value) for name, value in job.items()})
    for hook in HOOKS:
        user = as_user(ALICE if hook == "task-prolog" else None)
        with subprocess.Popen(
            ["sh", "-c", f"read -r _; exec {workspace / hook}"],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            **user,
        ) as process:
            time.sleep(0.01)  # Python's own fork stays out of the time.
            start = time.perf_counter()
            output = process.communicate(b"\n")[0]
            if times:
                times[hook].append(1000 * (time.perf_counter() - start))
        assert (process.returncode, b"export NOTES" in output, bool(output)) == (
            0,
            bool(user),
            bool(user),
        ), output


def measure(workspace, installation):
    options = {
        "installation": installation,
        "flags": ["--shared-store", f"{workspace}/store/{{uid}}"],
    }
    if not Path("/dev/nvidiactl").exists():
        (workspace / "sys/module/nvidia_uvm").mkdir(parents=True)
        (workspace / "sys/module/nvidia_uvm/refcnt").write_text("0\n")
        options["flags"] += ["--sysfs", workspace / "sys"]
        options |= {
            "installation": FakeGpus(workspace / "fake", installation, 1).directory,
            "nvml": nvml_text(1),
        }
    (workspace / "store").mkdir()
    (workspace / "store").chmod(0o1777)
    node = Node(workspace / "node", config=NOTES_TOOL, **options).start()
    try:
        for hook in HOOKS:
            text = (REPOSITORY / "deploy/slurm" / hook).read_text()
            text = text.replace("=/usr/bin", f"={installation}/bin").replace(
                "=/run/preheat", f"={node.run_dir}"
            )
            (workspace / hook).write_text(text)
            (workspace / hook).chmod(0o755)
        node.shell_job("cd $NOTES; for n in $(seq 1000); do echo $n > $n; done", uid=ALICE)
        node.preheat("cache", "sync", uid=ALICE)
        run_job(workspace, 1)
        for title, rounds in ("agent running", 100), ("agent started", 10):
            times = {hook: [] for hook in HOOKS}
            for number in range(rounds):
                if title == "agent started":
                    agents = descendants(node.process.pid, "cache-agent")
                    os.kill(agents[0], signal.SIGTERM)
                    wait_for(lambda agents=agents: all_gone(agents))
                    time.sleep(0.1)  # For its last thread.
                run_job(workspace, 2 + number, times)
            assert node.json("job", 2)["nodes"][0]["verdict"]["reused"]
            for hook, samples in times.items():
                print(
                    f"{title}, {hook}: median {statistics.median(samples):.1f} ms, most {max(samples):.1f}"
                )
    finally:
        node.stop()


def main():
    directories = open_directory(), copy_installation()
    try:
        measure(*directories)
    finally:
        for directory in directories:
            shutil.rmtree(directory)


main()

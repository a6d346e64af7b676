"""From the package of release 0.1.0 to this build's, on a node with a job and two stand-in GPUs."""

import shlex

import pytest

from fake_gpus import HEALTHY, nvml_text
from harness import NOTES_TOOL, from_run_platforms, wait_for
from install.operations import running_job, start_slurm

CONFIG = f"""
[inventory]
nvml_library = "/opt/fake-nvml.so"
[check]
reuse = 0
[drain]
enabled = true
{NOTES_TOOL}
"""

# The diversions keep the stand-ins in place through an upgrade.
DIVERSIONS = """
dpkg-divert --rename --divert /usr/bin/real-bench /usr/bin/preheat-bench
dpkg-divert --rename --divert /usr/lib/preheat/real-cuda /usr/lib/preheat/cuda.so
"""


def use_stand_ins(machine, release):
    for name, place in [("fake_gpu.so", "/usr/lib/preheat/cuda.so"), ("fake-nvml.so", "/opt")]:
        file = machine.share(name, (release / "tests/lib" / name).read_bytes())
        machine.run(f"install {file} {place}")
    machine.write("/opt/fake-nvml.so.txt", nvml_text(2))


def set_gpus(machine, bandwidth=3.3e12):
    values = HEALTHY | {"FAKE_GPUS": 2, "FAKE_GPU_BYTES_PER_SECOND": bandwidth}
    words = shlex.join(f"{name}={value}" for name, value in values.items())
    script = machine.share("bench", f'#!/bin/sh\nexec env {words} /usr/bin/real-bench "$@"\n')
    machine.run(f"install {script} /usr/bin/preheat-bench")


def reason_after_health_check(machine):
    machine.run("SLURMD_NODENAME=node /etc/preheat/slurm/health-check")
    return machine.output("sinfo -h -o %E")


@pytest.mark.root
def test_caches_history_baselines_and_a_drain_are_kept(old_release, installation, bare_machine):
    machine = bare_machine
    (package,) = from_run_platforms("PREHEAT_OLD_RELEASE").glob("*.deb")
    machine.run(f"dpkg -i {machine.share('old.deb', package.read_bytes())}")
    machine.run(f"install -d -o alice -g alice /home/alice; {DIVERSIONS}")
    use_stand_ins(machine, old_release)
    set_gpus(machine)
    machine.write("/etc/preheat/preheat.toml", CONFIG)
    machine.run("systemctl restart preheatd; for _ in 1 2 3 4 5; do preheat check; done")
    machine.run("preheat bench reduce --backend cpu --ranks 1 --elements 1e5")
    assert machine.json("preheat status")["nodes"][0]["version"] == "0.1.0"
    start_slurm(machine)

    with running_job(machine) as step:
        assert step("a") == ["a"]
        # Both GPUs are above the floor for their model, so only their baselines show the fault.
        set_gpus(machine, 2.85e12)
        reason = reason_after_health_check(machine)
        assert reason.startswith("preheat: GPU 0")
        (before,) = machine.json("preheat history --benchmark reduce")["results"]

        use_stand_ins(machine, installation)
        machine.run("dpkg --force-confold -i /mnt/preheat.deb")
        status = machine.json("preheat status")["nodes"][0]
        assert (status["version"] != "0.1.0", status["running_jobs"]) == (True, 1)
        assert step("b") == ["a", "b"]
        (after,) = machine.json("preheat history --benchmark reduce")["results"]
        for field in "finished_at", "checksum", "seconds":
            assert after[field] == before[field]

        assert machine.output("sinfo -h -o %E") == reason
        figure = machine.json("preheat check", status=1)["findings"][0]["figures"][0]
        assert figure["basis"] == "HISTORY"
        assert figure["reference"] == pytest.approx(3.3e12, rel=0.01)
        assert reason_after_health_check(machine).startswith("preheat: ")

    wait_for(lambda: not machine.output("squeue -h"), 60)
    set_gpus(machine)
    assert reason_after_health_check(machine) == "none"
    assert machine.output("cd; srun sh -c 'ls $NOTES'", user="alice").split() == ["a", "b"]

"""The hooks as programs, without Slurm: what they print, and that they never fail a job."""

import shutil
import subprocess

import pytest

from harness import ALICE, REPOSITORY, as_user, plain_environment, slurm_job, wait_for

pytestmark = pytest.mark.root
JOB = slurm_job(7)


def task_prolog(node, *prefix, **variables):
    environment = plain_environment(
        PREHEAT_RUN_DIR=str(node.run_dir), SLURM_JOB_ID="7", **variables
    )
    command = prefix or [node.installation / "bin/preheat-task-prolog"]
    user = as_user(None if prefix else ALICE)
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True, **user)


def lines_of(process):
    lines = process.communicate()[0].splitlines()
    assert process.returncode == 0
    return lines


def exported(lines):
    return dict(line.removeprefix("export ").split("=", 1) for line in lines)


def test_128_task_prologs_at_once_need_no_daemon(node):
    node.preheat("hook", "prolog", env=JOB)
    node.stop()
    outputs = [
        lines_of(each) for each in [task_prolog(node, TRITON_CACHE_DIR="/x") for _ in range(128)]
    ]
    assert all(output == outputs[0] for output in outputs)
    assert exported(outputs[0])["POCL_CACHE_DIR"] == str(node.cache("pocl", ALICE))
    through_client = node.preheat(
        "hook", "task-prolog", uid=ALICE, env=JOB | {"TRITON_CACHE_DIR": "/x"}
    )
    assert through_client.stdout.splitlines() == outputs[0]


def test_a_users_text_never_becomes_a_line_of_its_own(node):
    node.preheat("hook", "prolog", env=JOB)
    name = "A\nexport\tLD_PRELOAD"
    inherited = {"PREHEAT_CACHE_DIR": "/c", "PREHEAT_VARIABLES": name, name: "/c/a"}
    lines = lines_of(task_prolog(node, **inherited))
    assert "POCL_CACHE_DIR" in exported(lines)
    assert not [line for line in lines if "LD_PRELOAD" in line]


def test_in_a_foreign_image_without_the_caches_it_withdraws_our_variables(node, workspace):
    node.preheat("hook", "prolog", env=JOB)
    inherited = exported(lines_of(task_prolog(node))) | {"TRITON_CACHE_DIR": "/mine"}
    image = workspace / "image"
    image.mkdir()
    program = shutil.copy(node.installation / "bin/preheat-task-prolog", image)
    if subprocess.run(["ldd", program], capture_output=True, check=False).returncode == 0:
        pytest.skip("this build's task prolog is not static")
    lines = lines_of(
        task_prolog(node, shutil.which("chroot"), image, "/preheat-task-prolog", **inherited)
    )
    assert set(lines) == {f"unset {name}" for name in inherited} - {
        "unset TRITON_CACHE_DIR",
        "unset PREHEAT_JOB_ID",
    }


@pytest.mark.parametrize("hook", ["prolog", "task-prolog", "epilog", "health-check"])
def test_the_scripts_succeed_when_preheat_cannot_run(workspace, hook):
    script = workspace / hook
    script.write_text(
        (REPOSITORY / "deploy/slurm" / hook).read_text().replace("/usr/bin", str(workspace))
    )
    for name in (
        "preheat",
        "preheat-task-prolog",
    ):  # As the loader does, for a library that is too old.
        (workspace / name).write_text("#!/bin/sh\nexit 1\n")
        (workspace / name).chmod(0o755)
    inherited = {
        "PREHEAT_CACHE_DIR": "/gone",
        "PREHEAT_VARIABLES": "A B C=1 $(date) *",
        "A": "/gone/a",
        "B": "/mine",
    }
    done = subprocess.run(
        ["/bin/sh", script], env=inherited, capture_output=True, text=True, check=True
    )
    assert done.stdout == ("unset A\n" if hook == "task-prolog" else "")


def test_hooks_record_their_last_run_and_users_can_only_touch_a_marker(node):
    records, from_slurm = node.run_dir / "hooks", JOB | {"SLURMD_NODENAME": "n1"}
    node.preheat("hook", "prolog", env=JOB)
    assert not (records / "prolog").exists(), "a run by hand"
    node.preheat("hook", "prolog", env=from_slurm)
    assert (records / "prolog").read_text() == ""
    succeeded, failed = records / "task-prolog.ok", records / "task-prolog.failed"
    lines = lines_of(task_prolog(node, SLURMD_NODENAME="n1"))
    assert succeeded.stat().st_mtime > failed.stat().st_mtime == 0
    modes = {each: each.stat() for each in records.iterdir()}
    assert [each for each, mode in modes.items() if mode.st_mode & 0o022 or mode.st_uid] == [
        each for each in modes if each.is_fifo()
    ]

    node.stop()
    (node.run_dir / "cache").rename(node.run_dir / "away")
    assert lines_of(task_prolog(node, SLURMD_NODENAME="n1")) == []
    assert failed.stat().st_mtime > 0
    (node.run_dir / "away").rename(node.run_dir / "cache")
    node.preheat("hook", "epilog", env=from_slurm)
    assert "no preheatd is running" in (records / "epilog").read_text()

    # Where nothing can be recorded, the hooks work as before.
    shutil.rmtree(records)
    records.touch()
    assert node.start().preheat("hook", "prolog", env=from_slurm).stderr == ""
    assert lines_of(task_prolog(node, SLURMD_NODENAME="n1")) == lines


def test_only_root_speaks_for_slurm(node):
    done = node.preheat("hook", "prolog", uid=ALICE, env=JOB | {"SLURM_JOB_UID": "0"})
    assert "starts without preheat" in done.stderr
    assert node.status()["running_jobs"] == 0
    assert "SLURM_JOB_ID is not set" in node.preheat("hook", "prolog").stderr


def test_sharing_stops_and_goes_on(make_peer, store):
    node = make_peer(sharing='publish_interval = "100ms"')
    node.preheat("disable", "sharing")
    node.shell_job("echo x > $NOTES/a")
    assert "disabled" in node.preheat("cache", "sync", status=3).stderr
    assert node.metric("preheat_disabled", feature="sharing") == 1
    assert list(store.iterdir()) == []
    node.preheat("enable", "sharing")
    wait_for(lambda: list(store.glob("*/*.pack")))


def test_a_job_keeps_its_caches_when_the_daemon_loses_its_database(node):
    node.preheat("hook", "prolog", env=JOB)
    node.stop()
    shutil.rmtree(node.directory / "state")
    assert node.start().json("cache", "prune", "--all")["busy_uids"] == [ALICE]
    node.preheat("hook", "epilog", env=JOB)
    assert node.json("cache", "prune", "--all")["busy_uids"] == []

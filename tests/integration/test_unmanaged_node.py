"""A job spans nodes, and this node cannot give it caches: it must start as empty as the others."""

import os
import random
import subprocess
from pathlib import Path

import pytest

from harness import ALICE, BOB, causes, slurm_job

SPANS = {"SLURM_JOB_NUM_NODES": "2"}
VARIABLES = ("TORCHINDUCTOR_CACHE_DIR", "VLLM_CACHE_ROOT")
SHOW = "echo $TORCHINDUCTOR_CACHE_DIR $VLLM_CACHE_ROOT"


@pytest.fixture
def job():
    """Its id is part of a name in /tmp, which other runs of the tests share."""
    return slurm_job(random.randrange(1, 1 << 31)) | SPANS


def task_directories(node, environment):
    lines = node.preheat("hook", "task-prolog", uid=ALICE, env=environment).stdout.splitlines()
    given = dict(line[7:].split("=", 1) for line in lines if line.startswith("export "))
    return [Path(given[name]) for name in VARIABLES if name in given]


def test_preheat_run_gives_each_job_an_empty_directory_and_removes_it(make_node):
    node = make_node(flags=["--local-dir", "/proc/nothing"])
    script = f"mkdir $TORCHINDUCTOR_CACHE_DIR $VLLM_CACHE_ROOT; {SHOW}"
    nested = f"{script}; {node.installation}/bin/preheat run -- sh -ec '{script}'"
    directories = node.preheat("run", "--", "sh", "-ec", nested, env=SPANS).stdout.split()
    assert len(set(directories)) == 4
    assert not any(Path(directory).parent.exists() for directory in directories)


@pytest.mark.parametrize(
    ("environment", "shown"),
    [
        ({}, "\n"),
        (SPANS | {"PREHEAT_DISABLE": "1"}, "\n"),
        (SPANS | {"PREHEAT_WITHOUT": "inductor", "VLLM_CACHE_ROOT": "/mine"}, "/mine\n"),
    ],
)
def test_other_jobs_keep_their_own_directories(node, environment, shown):
    node.preheat("disable", "caches")
    assert node.preheat("run", "--", "sh", "-c", SHOW, env=environment).stdout == shown


@pytest.mark.root
@pytest.mark.parametrize("trouble", ["down", "disabled", "no storage", "no prolog"])
def test_a_slurm_jobs_tasks_share_one_until_the_epilog(make_node, workspace, job, trouble):
    node = make_node(flags=["--local-dir", "/proc/nothing"] if trouble == "no storage" else [])
    if trouble == "disabled":
        node.preheat("disable", "caches")
    if trouble == "down":
        node.stop()
    if trouble != "no prolog":
        node.preheat("hook", "prolog", env=job)
    inductor, vllm = task_directories(node, job)
    assert task_directories(node, job | {"PREHEAT_MULTI_NODE": "0"}) == [inductor, vllm]
    parent = inductor.parent
    assert (parent.stat().st_uid, parent.stat().st_mode & 0o777) == (ALICE, 0o700)
    assert list(parent.iterdir()) == []
    (workspace / "kept").touch()
    inductor.symlink_to(workspace)
    node.preheat("hook", "epilog", env=job)
    assert not parent.exists()
    assert (workspace / "kept").exists()


@pytest.mark.root
def test_any_component_of_a_heterogeneous_job_removes_it(node, job):
    leader = job["SLURM_JOB_ID"]
    component = slurm_job(int(leader) + 1) | {"SLURM_HET_JOB_ID": leader}
    node.stop()
    node.preheat("hook", "prolog", env=component)
    parent = task_directories(node, job)[0].parent
    node.preheat("hook", "epilog", env=component)
    assert not parent.exists()


@pytest.mark.root
def test_a_name_that_another_user_has_taken_is_not_used(node, job):
    node.stop()
    node.preheat("hook", "prolog", env=job)
    taken = task_directories(node, job)[0].parent
    os.chown(taken, BOB, BOB)
    other = task_directories(node, job)[0].parent
    assert other.stat().st_uid == ALICE
    node.preheat("hook", "epilog", env=job)
    assert not other.exists()
    taken.rmdir()


@pytest.mark.root
@pytest.mark.parametrize("options", ["size=4k", "noexec", "ro"])
def test_an_unusable_tmp_is_passed_over(node, options):
    if subprocess.run(["unshare", "-m", "true"], check=False).returncode != 0:
        pytest.skip("needs a mount namespace")
    node.preheat("disable", "caches")
    run = f"PREHEAT_RUN_DIR={node.run_dir} {node.installation}/bin/preheat run --multi-node"
    script = f"mount -t tmpfs -o {options} none /tmp; {run} -- printenv {VARIABLES[0]}"
    shown = subprocess.check_output(["unshare", "-m", "sh", "-ec", script], text=True)
    assert shown.startswith(("/var/tmp/preheat-job-", "/dev/shm/preheat-job-"))


@pytest.mark.root
def test_a_job_outside_the_rollout_is_left_alone(make_node, job):
    node = make_node(f'[rollout]\nusers = ["{BOB}"]')
    node.preheat("hook", "prolog", env=job)
    assert task_directories(node, job) == []


@pytest.mark.root
def test_the_task_prolog_warns_once_of_an_unknown_tool(node, job):
    node.preheat("hook", "prolog", env=job)
    for task, warnings in ("0", 1), ("1", 0):
        environment = job | {"SLURM_PROCID": task, "PREHEAT_WITH": "jxa\nexport"}
        lines = node.preheat("hook", "task-prolog", uid=ALICE, env=environment).stdout.splitlines()
        assert sum(line.startswith("print preheat: ") for line in lines) == warnings


def test_jax_is_left_alone_across_nodes(node):
    environment = SPANS | {"PREHEAT_WITH": "jax", "PREHEAT_MULTI_NODE": "0"}
    record = node.shell_job("echo $JAX_COMPILATION_CACHE_DIR", env=environment)
    assert (record["stdout"], causes(record, "jax")) == ("\n", ["SINGLE_NODE_ONLY"])


def test_helion_starts_empty_across_nodes(node):
    script = "ls $HELION_CACHE_DIR || :; install -D /dev/null $HELION_CACHE_DIR/9c.best_config"
    for environment in {}, SPANS, SPANS | {"PREHEAT_MULTI_NODE": "0"}:
        assert node.shell_job(script, env=environment)["stdout"] == ""
    assert node.shell_job(script)["stdout"] == "9c.best_config\n"

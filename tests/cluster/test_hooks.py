"""The hooks in a real Slurm: caches, verdicts, draining, and a daemon that is not there."""

import contextlib
import json
import os
import re
import signal

import pytest

from harness import NOTES_TOOL, causes, counts, wait_for

CONFIG = f"""
[sharing]
publish_interval = "600ms"
[check]
timeout = "60s"
deep_load = "100ms"
[drain]
enabled = true
max_nodes = 1
{NOTES_TOOL}
"""
HEALTH_CHECK = "/etc/preheat/slurm/health-check"


@pytest.fixture(autouse=True)
def tidy(cluster):
    yield
    cluster.on("ctl", "scancel", "--user=alice")
    for node, (state, _) in cluster.states().items():
        if state.startswith("drain") or state == "drng":
            cluster.on("ctl", "scontrol", "update", f"NodeName={node}", "State=RESUME")
        cluster.gpus[node].set()
    cluster.wait_until_idle()


def srun(cluster, script, *options, user="alice", **how):
    """A job's id and output."""
    done = cluster.on(
        "ctl", "srun", *options, "sh", "-ec", f"echo $SLURM_JOB_ID; {script}", user=user, **how
    )
    job, _, output = done.stdout.partition("\n")
    return job, output


def sbatch(cluster, script, *options):
    words = [
        "sbatch",
        "--parsable",
        "--output=%j.out",
        "--open-mode=append",
        *options,
        "--wrap",
        script,
    ]
    return cluster.on("ctl", *words, user="alice").stdout.strip()


def output_of(cluster, job):
    file = cluster.directory / f"work/{job}.out"
    return file.read_text() if file.exists() else ""


def record(cluster, node, job, *, finished=True):
    def is_ready(each):
        # The epilog sets finished_at first, and then asks the cache agent for the activity.
        is_whole = not finished or "activity" in each or each.get("unmanaged_reason")
        return ("finished_at" in each) == finished and is_whole

    def look():
        done = cluster.on(node, "preheat", "job", job, "--json", status=None)
        records = json.loads(done.stdout)["nodes"] if done.stdout else []
        return [each for each in records if each["node"] == node and is_ready(each)]

    return wait_for(look)[0]


@contextlib.contextmanager
def running(cluster, node, *options, before=":", after=":"):
    """A batch job that runs during the block."""
    script = f"{before}; echo started; until [ -e go-$SLURM_JOB_ID ]; do sleep 0.05; done; {after}"
    job = sbatch(cluster, script, "-w", node, *options)
    wait_for(lambda: "started" in output_of(cluster, job), 60)
    yield job
    (cluster.directory / f"work/go-{job}").touch()
    cluster.wait_until_idle()


def health_check(cluster, node):
    return cluster.on(node, HEALTH_CHECK, env={"SLURMD_NODENAME": node})


def break_gpu(cluster, node, **fault):
    wait_for(lambda: cluster.states()[node][0] in ("idle", "drain"))
    cluster.gpus[node].set(**fault)
    cluster.on(node, "preheat", "check", "--fresh", status=1)  # No earlier pass may be reused.


def test_a_job_compiles_on_one_node_and_is_warm_on_another(cluster, opencl):
    cold = sbatch(cluster, f"srun {opencl} 1 2", "-w", "n1")
    assert counts(record(cluster, "n1", cold), "pocl") == (0, 2)
    wait_for(lambda: list(cluster.directory.glob("home/alice/.cache/preheat/*.pack")))
    cluster.on("n1", "preheat", "cache", "sync", user="alice")
    warm, _ = srun(cluster, f"{opencl} 1 2", "-w", "n2", "--export=PATH=/usr/bin")
    assert counts(record(cluster, "n2", warm), "pocl") == (2, 0)
    assert "verdict" not in record(cluster, "n2", warm), "a job without GPUs triggers no check"
    assert cluster.gpus["n2"].take_launches() == []


def test_the_users_own_variable_wins_and_ours_is_told_from_it(cluster):
    script = "echo $CUPY_CACHE_DIR; TRITON_CACHE_DIR=/mine srun sh -c 'echo $TRITON_CACHE_DIR'"
    job = sbatch(
        cluster,
        f"{script}; PREHEAT_DISABLE=1 srun sh -c 'echo [$NOTES$APPTAINER_MOUNT]'",
        "-w",
        "n1",
    )
    assert causes(record(cluster, "n1", job), "triton") == ["OWN_VARIABLE"]
    ours, own, withdrawn = output_of(cluster, job).split()
    assert re.fullmatch(r"/run/preheat/cache/61001/nvidia-h100[^/]+/cupy", ours)
    assert (own, withdrawn) == ("/mine", "[]")


def test_a_job_on_two_nodes_gets_inductors_safe_entries_at_one_path(cluster):
    write = "cd $TORCHINDUCTOR_CACHE_DIR; mkdir aa fxgraph; touch aa/kernel.py fxgraph/unknown"
    srun(cluster, write, "-w", "n[1-2]")
    script = "cd $TORCHINDUCTOR_CACHE_DIR; echo $TRITON_CACHE_DIR $PWD $(find -L * -type f)"
    with running(cluster, "n1"):
        job, output = srun(cluster, script, "-w", "n[1-2]", "--oversubscribe")
    (paths,) = {line for line in output.splitlines() if line != job}
    assert re.fullmatch(rf"(\S+)/triton \1/job-{job}/view/inductor aa/kernel.py", paths)


def test_a_node_without_its_daemon_starts_empty_like_the_others(cluster):
    cluster.stop_daemon("n2", signal.SIGTERM)
    try:
        script = "mkdir -p $VLLM_CACHE_ROOT; echo $(hostname) $VLLM_CACHE_ROOT"
        job, output = srun(cluster, script, "-w", "n[1-2]")
    finally:
        cluster.start_daemon("n2")
    given = dict(line.split() for line in output.splitlines() if line != job)
    assert given["n1"].endswith(f"/job-{job}/vllm")
    assert f"/preheat-job-61001-{job}." in given["n2"]
    wait_for(lambda: cluster.on("n2", "test", "-e", given["n2"], status=None).returncode == 1)


def test_only_the_jobs_own_gpu_is_checked_and_a_pass_is_reused(cluster):
    with running(cluster, "n3", "--gres=gpu:1") as first:
        assert cluster.gpus["n3"].take_launches() == ["GPU-fake-0"]
        cluster.stop_daemon("n3")
        cluster.start_daemon("n3")
        cluster.on("n3", "preheat", "check", "--fresh", status=None)
        assert cluster.gpus["n3"].take_launches() == ["GPU-fake-1"]
        second, _ = srun(cluster, "true", "-w", "n3", "--gres=gpu:1")
        assert cluster.gpus["n3"].take_launches() == []
    assert record(cluster, "n3", first)["verdict"]["outcome"] == "PASS"
    assert "verdict: pass, from a recent check" in cluster.on("n3", "preheat", "job", second).stdout


def test_a_faulty_node_is_drained_and_the_job_runs_elsewhere(cluster):
    break_gpu(cluster, "n1", slow="1:40")
    job = sbatch(cluster, "hostname", "--gres=gpu:2", "--exclude=n[3-4]")
    wait_for(lambda: "n2" in output_of(cluster, job).split(), 90)
    assert "n1" not in output_of(cluster, job).split()
    state, reason = cluster.states()["n1"]
    assert state == "drain"
    assert re.match(r"preheat: gpu_slow: GPU 1 \(\S+\) is slow", reason)

    # The cap is one node, so the next runs its job and says so in its verdict.
    break_gpu(cluster, "n2", slow="1:40")
    job, _ = srun(cluster, "true", "-w", "n2", "--gres=gpu:2")
    assert record(cluster, "n2", job)["verdict"]["outcome"] == "SLOW"
    assert "the cap on drained nodes" in cluster.on("n2", "preheat", "health", status=1).stdout

    health_check(cluster, "n1")
    assert cluster.states()["n1"][0] == "drain"
    cluster.gpus["n1"].set()
    health_check(cluster, "n1")
    assert cluster.states()["n1"][0].startswith("idle")


def test_the_cap_holds_when_all_nodes_fail_at_once(cluster):
    for node in cluster.nodes:
        break_gpu(cluster, node, slow="0:40")
    srun(cluster, "true", "-N", 4, "--gres=gpu:2", status=None)
    wait_for(
        lambda: (
            sorted(state.rstrip("*") for state, _ in cluster.states().values())
            == ["drain", "idle", "idle", "idle"]
        ),
        60,
    )


def test_an_administrators_drain_is_neither_overwritten_nor_resumed(cluster):
    cluster.on("ctl", "scontrol", "update", "NodeName=n4", "State=DRAIN", "Reason=new fan")
    break_gpu(cluster, "n4", slow="1:40")
    health_check(cluster, "n4")
    cluster.gpus["n4"].set()
    health_check(cluster, "n4")
    assert cluster.states()["n4"] == ("drain", "new fan")


def test_a_gpu_that_slurm_counts_and_the_node_lacks_drains_it(cluster):
    nvml = cluster.directory / "n4/fake-nvml.so.txt"
    whole = nvml.read_text()
    nvml.write_text(whole.splitlines()[0])
    cluster.json("n4", "status")
    health_check(cluster, "n4")
    nvml.write_text(whole)
    cluster.json("n4", "status")
    assert "missing" in cluster.states()["n4"][1]


def test_a_fault_of_our_own_never_drains(cluster):
    cluster.on("n4", "preheat", "check", "--reset-baseline")
    cluster.gpus["n4"].set(script="exit 9")
    job, _ = srun(cluster, "true", "-w", "n4", "--gres=gpu:2")
    assert record(cluster, "n4", job)["verdict"]["outcome"] == "COULD_NOT_TELL"
    health_check(cluster, "n4")
    cluster.wait_until_idle()


def test_disable_works_at_once_and_outlives_a_reboot(cluster):
    break_gpu(cluster, "n4", slow="1:40")
    cluster.on("n4", "preheat", "disable", "drain")
    srun(cluster, "test -n $NOTES", "-w", "n4", "--gres=gpu:2")
    with running(cluster, "n4", after="srun sh -c 'echo [$NOTES]'") as job:
        cluster.stop_daemon("n4", signal.SIGKILL)
        cluster.on("n4", "preheat", "disable")
    assert output_of(cluster, job).split() == ["started", "[]"]
    cluster.start_daemon("n4")
    wait_for(lambda: "disabled from now on: caches" in cluster.log("n4"))
    cluster.stop_daemon("n4")
    cluster.on("n4", "rm", "-r", "/run/preheat")
    cluster.start_daemon("n4")
    assert cluster.json("n4", "status")["nodes"][0]["disabled"] == [
        "caches",
        "sharing",
        "checks",
        "drain",
    ]
    cluster.gpus["n4"].take_launches()
    assert srun(cluster, "echo [$NOTES]", "-w", "n4", "--gres=gpu:2")[1] == "[]\n"
    assert cluster.gpus["n4"].take_launches() == []
    assert "only root" in cluster.on("n4", "preheat", "enable", user="alice", status=2).stderr
    cluster.on("n4", "preheat", "enable")
    assert srun(cluster, "echo $NOTES", "-w", "n4")[1].endswith("/notes\n")


def test_a_rollout_by_user_or_partition(cluster):
    cluster.configure("n4", f'{CONFIG}\n[rollout]\nusers = ["bob"]\npartitions = "other"')
    cluster.stop_daemon("n4")
    cluster.start_daemon("n4")
    cases = [("alice", "all"), ("bob", "all"), ("alice", "other")]
    outputs = [
        srun(cluster, "echo ${NOTES:+yes}", "-w", "n4", "-p", place, user=user)[1]
        for user, place in cases
    ]
    cluster.configure("n4", CONFIG)
    cluster.stop_daemon("n4")
    cluster.start_daemon("n4")
    assert outputs == ["\n", "yes\n", "yes\n"]


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL, signal.SIGSTOP])
def test_jobs_run_as_usual_without_the_daemon(cluster, how):
    with running(
        cluster,
        "n2",
        before="echo x > $NOTES/a-$SLURM_JOB_ID",
        after="srun sh -c 'cat $NOTES/a-$SLURM_JOB_ID'",
    ) as before:
        if how == signal.SIGSTOP:
            os.kill(cluster.daemons["n2"].pid, how)
        else:
            cluster.stop_daemon("n2", how)
    with running(cluster, "n2", "--gres=gpu:2", before="echo [$NOTES]") as meanwhile:
        if how == signal.SIGSTOP:
            os.kill(cluster.daemons["n2"].pid, signal.SIGCONT)
        else:
            cluster.start_daemon("n2")
        assert (
            "did not respond"
            in record(cluster, "n2", meanwhile, finished=False)["unmanaged_reason"]
        )
        assert cluster.json("n2", "check", "--fresh", status=3)["outcome"] == "BUSY"
    assert output_of(cluster, before).split() == ["started", "x"]
    assert output_of(cluster, meanwhile).split() == ["[]", "started"]
    assert "finished_at" in record(cluster, "n2", before)


def test_a_requeue_a_lost_epilog_and_an_epilog_without_a_prolog(cluster):
    with running(
        cluster, "n3", before="echo x > $NOTES/run-$SLURM_JOB_ID-${SLURM_RESTART_COUNT:-0}"
    ) as job:
        cluster.on("ctl", "scontrol", "requeue", job)
        wait_for(lambda: output_of(cluster, job).count("started") == 2, 90)
    assert counts(record(cluster, "n3", job), "notes") == (0, 1)

    ghost = {"SLURM_JOB_ID": "9999", "SLURM_JOB_UID": "61002", "SLURM_JOB_GID": "61002"}
    assert cluster.on("n3", "/etc/preheat/slurm/epilog", env=ghost).stderr == ""
    with running(cluster, "n3") as real:
        for _ in range(2):
            cluster.on("n3", "/etc/preheat/slurm/prolog", env=ghost)
        assert cluster.json("n3", "status")["nodes"][0]["running_jobs"] == 2
        wait_for(
            lambda: (
                health_check(cluster, "n3")
                and "9999 has ended without an epilog" in cluster.log("n3")
            )
        )
        assert "finished_at" not in record(cluster, "n3", real, finished=False)

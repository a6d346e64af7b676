"""What `preheat job` tells a user about the node, in a real Slurm."""

import re

from fake_gpus import KernelLog
from harness import wait_for

CONFIG = """
kernel_log = "/run/host/kmsg"
[fleet]
listen = "0.0.0.0:9747"
[check]
timeout = "60s"
[drain]
enabled = true
max_nodes = 2
"""


def submit(cluster, script, *options):
    words = ["sbatch", "--parsable", "--output=%j.out", "--gres=gpu:2", *options, "--wrap", script]
    return cluster.on("ctl", *words, user="alice").stdout.strip()


def start_again(cluster, job):
    """slurmd refuses a launch in the same second in which it revoked the job's credential."""
    cluster.on("ctl", "scontrol", "update", f"JobId={job}", "StartTime=now+2")


def told(cluster, job, words):
    """The text for the job's user, once it holds the words and its GPUs have been checked."""

    def text():
        said = cluster.on("ctl", "preheat", "job", job, user="alice", status=None).stdout
        return words in said and "still being checked" not in said and said

    return wait_for(text, 90)


def test_slurm_tells_the_epilog_of_a_failed_script_or_step(cluster):
    # srun returns before the controller has the step's status.
    wait = "while squeue -hs -o %i | grep -qx $SLURM_JOB_ID.0; do sleep 0.1; done"
    for script in "exit 3", f"srun false; {wait}":
        told(cluster, submit(cluster, script, "-w", "n4"), "the job failed, and nothing was found")
    done = cluster.on(
        "ctl",
        "srun",
        "-wn4",
        "--gres=gpu:1",
        "sh",
        "-c",
        "echo $SLURM_JOB_ID; exit 1",
        user="alice",
        status=1,
    )
    told(cluster, done.stdout.strip(), "the job failed, and nothing was found")


def test_a_job_on_two_nodes_names_the_one_at_fault_and_a_later_job_its_requeue(cluster):
    logs = {node: KernelLog(cluster.directory / node / "kmsg") for node in ("n1", "n2")}
    for node in logs:
        cluster.stop_daemon(node)
        cluster.start_daemon(node)
    script = "srun echo started; until [ -e fail ]; do sleep 0.1; done; exit 1"
    job = submit(cluster, script, "-w", "n[1-2]")
    output = cluster.directory / f"work/{job}.out"
    wait_for(lambda: output.exists() and output.read_text().count("started") == 2, 60)
    logs["n2"].xid(0, 31)
    logs["n1"].xid(1, 79, "GPU has fallen off the bus.")
    (cluster.directory / "work/fail").touch()
    told(cluster, job, "the job failed, and the application faulted")
    text = told(cluster, job, "the job failed, and the node was at fault")
    assert text.index("n1") < text.index("Xid 79") < text.index("Xid 31")
    assert "drain" not in cluster.health_check("n2")[0]
    for user, count in ("alice", 1), ("bob", 0):
        page = f"/tmp/{user}.html"
        cluster.on("ctl", "preheat", "report", "-w", "n[1-2]", "-o", page, user=user, status=None)
        html = cluster.on("ctl", "cat", page).stdout
        assert len(re.findall(rf"n1</b>.*>{job}<.*the node.*Xid 79", html)) == count
        assert len(re.findall(rf"n2</b>.*>{job}<.*the application.*Xid 31", html)) == count

    cluster.wait_until_idle()
    job = submit(cluster, "true")
    assert "on n1: not started" in told(cluster, job, "preheat requeued the job at")
    wait_for(lambda: cluster.on("ctl", "squeue", "-h", "--states=pending").stdout, 60)
    start_again(cluster, job)
    text = told(cluster, job, "on n2: started")
    assert "GPU 1 (0000:11:00.0) logged Xid 79" in text


def test_a_job_that_comes_back_to_the_cured_node_keeps_its_requeue(cluster):
    cluster.set_nvml("n3", gpu0="recovery=1")
    job = submit(cluster, "true", "-w", "n3")
    told(cluster, job, "on n3: not started")
    wait_for(lambda: cluster.on("ctl", "squeue", "-h", "--states=pending").stdout, 60)
    cluster.set_nvml("n3")
    cluster.stop_daemon("n3")
    cluster.start_daemon("n3")
    assert "drain" not in cluster.health_check("n3")[0]
    start_again(cluster, job)
    text = told(cluster, job, "on n3: started")
    assert "preheat requeued the job at" in text
    assert "needs a reset" in text

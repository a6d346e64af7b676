"""Commands that take their nodes, or their job, from a real Slurm."""

import json
import re

import pytest

from harness import only_line, wait_for

CONFIG = """
[fleet]
listen = "0.0.0.0:9747"
"""
SLURM_LINES = "\nPartitionName=front Nodes=n[1-2]\nPartitionName=back Nodes=n[3-4] Hidden=YES\n"
SMALL = ["reduce", "--backend", "cpu", "--threads", 1, "--elements", 1000]


def test_a_partition_or_all_nodes(cluster):
    def names(*words):
        report = cluster.json("ctl", "status", *words, user="alice", env={"SINFO_PARTITION": "x"})
        return " ".join(node["name"] for node in report["nodes"])

    assert names("-p", "back") == "n3 n4"
    assert names("--all-nodes") == names("-p", "front,all*") == "n1 n2 n3 n4"
    assert names("--partition=front", "-w", "n[2-3]") == "n2"
    for words, cause in [
        (["-p", "frnot"], 'no nodes in a partition "frnot"; did you mean "front"?'),
        (["-p", "front", "-w", "n4"], "none of the nodes"),
        (["--all-nodes", "-w", "n4"], "not both"),
    ]:
        assert cause in only_line(cluster.on("ctl", "preheat", "status", *words, status=2), 2)


def test_a_partition_is_switched_off_and_on(cluster):
    done = cluster.on("ctl", "preheat", "disable", "caches", "-p", "front")
    assert done.stdout == "n[1-2] (2 nodes)\n  Disabled: caches\n"
    nodes = cluster.json("ctl", "status", "--all-nodes")["nodes"]
    assert [node["disabled"] for node in nodes] == [["caches"], ["caches"], [], []]
    done = cluster.on("ctl", "preheat", "enable", "--all-nodes")
    assert done.stdout == "n[1-4] (4 nodes)\n  Disabled: nothing\n"


@pytest.mark.usefixtures("pmix")
def test_a_benchmark_takes_a_partitions_nodes_that_are_in_service(cluster):
    def last_job():
        lines = cluster.on("ctl", "squeue", "-ah", "-t", "all", "-S", "i", "-o", "%P %N %l").stdout
        return lines.splitlines()[-1]

    cluster.on("ctl", "preheat", "disable", "checks", "--all-nodes")
    cluster.on("ctl", "scontrol", "update", "NodeName=n4", "State=DRAIN", "Reason=repair")
    done = cluster.on("ctl", "preheat", "bench", *SMALL, "-p", "back", "--time", "12:00")
    assert "left out, since out of service: n4" in done.stderr
    assert last_job() == "back n3 12:00"
    assert len(cluster.json("ctl", "status", "-p", "back")["nodes"]) == 2
    cluster.on("ctl", "preheat", "bench", *SMALL, "--partition", "other", "-w", "n2", "--time=1-2")
    assert last_job() == "other n2 1-02:00:00"


def test_array_tasks_are_shown_with_their_index_and_user(cluster):
    def listed():
        lines = cluster.on("ctl", "preheat", "jobs", "--all-nodes", user="alice").stdout
        return sorted(re.findall(r"^(\S+) +alice ", lines, re.M))

    work = cluster.directory / "work"
    cluster.on("ctl", "preheat", "disable", "checks", "--all-nodes")
    script = "preheat job --json > job.$SLURM_ARRAY_TASK_ID; touch seen.$SLURM_ARRAY_TASK_ID; "
    script += "until [ -e end ]; do sleep 0.05; done"
    words = ["sbatch", "--parsable", "--array=4-5", "-w", "n1", "--output=%j.out", "--wrap", script]
    array = cluster.on("ctl", *words, user="alice").stdout.strip()
    tasks = [f"{array}_4", f"{array}_5"]
    try:
        wait_for(lambda: len(list(work.glob("seen.*"))) == 2, 60)
        assert listed() == tasks
    finally:
        (work / "end").touch()
    own = [json.loads((work / f"job.{index}").read_text())["nodes"] for index in (4, 5)]
    assert [[each["array_task"] for each in records] for records in own] == [tasks[:1], tasks[1:]]
    wait_for(lambda: not cluster.on("ctl", "squeue", "-h").stdout, 60)
    assert listed() == tasks

    heading = f"Job {tasks[0]} ({own[0][0]['id']}) of alice on n1: "
    assert cluster.on("ctl", "preheat", "job", tasks[0]).stdout.startswith(heading)
    # The node still knows the task when Slurm does not.
    for host, where in ("ctl", ["-w", "n1"]), ("n1", []):
        done = cluster.on(host, "preheat", "job", tasks[0], *where, env={"SLURM_CONF": "/dev/null"})
        assert done.stdout.startswith(heading)

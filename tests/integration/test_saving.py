"""The estimate of what a job's hits saved, and `preheat jobs`."""

import contextlib
import sqlite3
import subprocess
import sys
import time

import pytest

from harness import ALICE, BOB, NOTES_TOOL, as_user, only_line, plain_environment, slurm_job
from load import field


@pytest.fixture
def node(make_node):
    return make_node(NOTES_TOOL, nvml="gpu GPU-a\ngpu GPU-b")


@pytest.fixture
def compiler(installation):
    return f"{sys.executable} {installation}/tests/programs/slow_compiler.py"


def saving(job):
    return job["activity"].get("estimated_saving")


def about_what_was_compiled(cold):
    """The compiler times itself, so this holds however loaded the machine is."""
    return pytest.approx(float(cold["stdout"]), rel=0.5)


def test_the_saving_follows_the_entries_to_another_node(make_peer, compiler, workspace):
    first, second = make_peer(), make_peer()
    cold = first.shell_job(f"{compiler} a b")
    assert saving(cold) is None
    assert cold["activity"]["compile_seconds_at_most"] == about_what_was_compiled(cold)
    first.preheat("cache", "sync")

    warm = second.shell_job(f"{compiler} a b")
    assert saving(warm) == {"seconds": about_what_was_compiled(cold)}
    seconds = saving(warm)["seconds"]
    assert "saved an estimated" in second.preheat("job", warm["id"]).stdout
    assert second.metric("preheat_job_saved_seconds_total") == pytest.approx(seconds)
    assert second.metric("preheat_job_saved_gpu_seconds_total") == 0
    assert second.metric("preheat_jobs_estimated_total") == 1

    second.stop()
    second.start()
    report = second.json("report", "-o", workspace / "page.html")
    assert report["nodes"][0]["estimated_saving"] == {"seconds": seconds}
    assert "Hits saved an estimated" in (workspace / "page.html").read_text()
    assert saving(second.shell_job(f"{compiler} a b")) == {"seconds": about_what_was_compiled(cold)}


def test_pauses_and_other_programs_work_do_not_count(node, compiler):
    other_work = f"{sys.executable} -c 'sum(range(40_000_000))'"
    cold = node.shell_job(f"{other_work}; sleep 1; PAUSE=1 {compiler} a b")
    warm = node.shell_job(f"{compiler} a b")
    assert saving(warm) == {"seconds": about_what_was_compiled(cold)}


def test_another_command_has_no_estimate(node, compiler):
    node.shell_job(f"{compiler} a b")
    other = node.shell_job(f"{compiler} b")
    assert saving(other) is None
    assert "no estimate of the time saved" in node.preheat("job", other["id"]).stdout
    assert node.metric("preheat_job_saved_seconds_total") == 0


def test_an_idle_job_neither_takes_nor_spoils_anothers_saving(node, compiler):
    with node.running_job() as idle:
        node.stop()  # Even one that the agent has not seen starting.
        node.start()
        cold = node.shell_job(f"{compiler} a b")
        warm = node.shell_job(f"{compiler} a b")
    assert saving(warm) == {"seconds": about_what_was_compiled(cold)}
    assert saving(idle) is None


@pytest.mark.root
def test_a_slurm_job_has_its_name_and_gpu_seconds(node, compiler):
    node.preheat("disable", "checks")
    for number in 7, 8:
        job = slurm_job(number) | {"SLURM_JOB_GPUS": "0,1"}
        node.preheat("hook", "prolog", env=job)
        task = node.preheat("hook", "task-prolog", env=job | {"SLURM_JOB_NAME": "a\nb"}, uid=ALICE)
        command = ["sh", "-c", f"{task.stdout}\n{compiler} a b"]
        subprocess.run(command, env=plain_environment(), check=True, **as_user(ALICE))
        node.preheat("hook", "epilog", env=job)
    warm, cold = node.json("jobs")["jobs"]
    assert (warm["id"], cold["id"], "estimated_saving" in cold) == ("8", "7", False)
    assert warm["name"][::2] == cold["name"][::2] == "ab"
    gpu_seconds = 2 * warm["estimated_saving"]["seconds"]
    assert warm["estimated_saving"]["gpu_seconds"] == gpu_seconds
    assert node.metric("preheat_job_saved_gpu_seconds_total") == pytest.approx(gpu_seconds)
    assert "GPU-seconds" in node.preheat("job", "8").stdout


def test_jobs_are_listed_and_added_up(node, compiler):
    assert node.preheat("jobs").stdout == "No jobs in the last 24.0 h\n"
    cold, warm = (node.job(*compiler.split(), "a", "b") for _ in range(2))
    with node.running_job() as running:
        listed = node.json("jobs")
        assert "running" in node.preheat("jobs").stdout.splitlines()[1]
        assert [job["id"] for job in node.json("jobs", "--since", "1ms")["jobs"]] == [running["id"]]
    assert [job["id"] for job in listed["jobs"]] == [running["id"], warm["id"], cold["id"]]
    both = {"jobs": 2, "hits": "2", "misses": "2", "jobs_with_estimate": 1}
    both["estimated_saving"] = saving(warm)
    assert listed["total"] == both | {"key": "", "jobs": 3}
    assert node.json("jobs", "--by", "tool")["groups"] == [both | {"key": "notes"}]
    by_name = node.json("jobs", "--by", "name")["groups"]
    assert (by_name[0], by_name[1]["key"]) == (both | {"key": "slow_compiler.py"}, "sh")
    total = node.preheat("jobs", "--by", "user").stdout.splitlines()[-1]
    assert total.startswith("3 jobs in the last 24.0 h: 2 hits, 2 misses; 1 job saved an estimated")


@pytest.mark.root
def test_users_list_only_their_own_jobs(node):
    ids = {uid: node.job("true", uid=uid)["id"] for uid in (ALICE, BOB)}

    def listed(*options, uid=None):
        return [job["id"] for job in node.json("jobs", *options, uid=uid)["jobs"]]

    assert listed() == [ids[BOB], ids[ALICE]]
    assert listed(uid=ALICE) == listed("--user", ALICE) == [ids[ALICE]]
    refused = node.preheat("jobs", "--user", BOB, uid=ALICE, status=None)
    assert "may list another user's jobs" in only_line(refused, 2)


def test_a_long_list_keeps_the_latest_and_says_so(node):
    node.stop()
    now = int(time.time())
    with contextlib.closing(sqlite3.connect(node.directory / "state/preheat.db")) as database:
        for number in range(10_100):
            end = now - 10_100 + number
            job = field(1, b"%d" % number) + field(4, field(1, end)) + field(5, field(1, end))
            database.execute("INSERT INTO jobs VALUES (?, ?, ?)", (number, end, field(1, job)))
        database.commit()
    node.start()
    listed = node.json("jobs")
    assert [int(job["id"]) for job in listed["jobs"]] == list(range(10_099, 99, -1))
    assert "give a shorter --since" in node.preheat("jobs", "--by", "user").stdout
    recent = node.json("jobs", "--since", "1h")
    assert (3000 < recent["total"]["jobs"] <= 3600, recent["truncated_nodes"]) == (True, [])


@pytest.mark.parametrize("option", ["--by=gpu", "--since=soon", "--since=-1d", "--user=no-such"])
def test_a_bad_option_is_named(node, option):
    assert option.partition("=")[0] in only_line(node.preheat("jobs", option, status=None), 2)

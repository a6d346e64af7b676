"""Reloading on SIGHUP, and what systemd is told."""

import os
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import ALICE, BOB, NOTES_TOOL, counts, descendants, wait_for


def limit(node):
    return int(node.status()["cache"]["limit"]["bytes"])


@pytest.fixture
def systemd(workspace):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(str(workspace / "notify"))
        listener.settimeout(20)
        yield listener


def test_a_reload_applies_the_file_and_keeps_a_running_job(make_node):
    node = make_node(f'[cache]\nmax_size = "10M"\n{NOTES_TOOL}')
    with node.running_job(before="echo 1 > $NOTES/a", after="echo 2 > $NOTES/b") as job:
        node.reload(f'[cache]\nmax_size = "20M"\n{NOTES_TOOL}')
        assert (limit(node), node.status()["running_jobs"]) == (20 << 20, 1)
    assert counts(job, "notes") == (0, 2)
    assert node.metric("preheat_storage_limit_bytes") == 20 << 20


def test_no_job_loses_its_caches_to_a_reload(make_node):
    node = make_node(NOTES_TOOL)
    with ThreadPoolExecutor(1) as pool:
        reloads = pool.submit(lambda: [node.reload(NOTES_TOOL) for _ in range(5)])
        while not reloads.done():
            node.preheat("run", "--", "sh", "-c", 'test -d "$NOTES"')
        reloads.result()


def test_the_caches_move_only_when_no_job_runs(make_node, workspace):
    def config(place):
        return f'local_dir = "{workspace / place}"\n{NOTES_TOOL}'

    node = make_node(config("old"), start=False)
    node.local_dir = None
    with node.start().running_job(before="echo kept > $NOTES/a", after="cat $NOTES/a") as job:
        node.reload(config("new"))
    assert job["stdout"] == "kept\n"
    assert f"the caches stay in {workspace}/old" in node.log()
    node.reload(config("new"))
    assert node.status()["cache"]["directory"].startswith(f"{workspace}/new")


@pytest.mark.root
def test_the_link_stays_under_a_job_while_its_disk_is_unsuitable(make_node, workspace):
    disk = workspace / "disk"
    disk.mkdir()
    node = make_node(f'local_dir = "{disk}"\n{NOTES_TOOL}', start=False)
    node.local_dir = None
    subprocess.run(["mount", "-t", "tmpfs", "disk", disk], check=True)
    try:
        with node.start().running_job("echo kept > $NOTES/a", "cat $NOTES/a") as job:
            subprocess.run(["mount", "-o", "remount,noexec", disk], check=True)
            node.reload(NOTES_TOOL)
            assert "cannot move here yet" in node.preheat("status").stdout
            assert "without managed caches" in node.preheat("run", "true").stderr
            assert (node.run_dir / "cache").readlink().parent == disk
            subprocess.run(["mount", "-o", "remount,exec", disk], check=True)
            wait_for(lambda: node.status()["cache"]["directory"].startswith(str(disk)), 60)
        assert job["stdout"] == "kept\n"
    finally:
        node.stop()
        subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.root
def test_a_prolog_is_served_through_a_reload_with_a_hung_driver_and_a_stopped_agent(make_node):
    config = '[inventory]\ntimeout = "5s"'
    node = make_node(config, nvml="gpu GPU-a")
    node.shell_job("true", uid=BOB)
    os.kill(descendants(node.process.pid, "cache-agent")[0], signal.SIGSTOP)
    node.set_nvml("init hang")
    node.status()
    node.process.send_signal(signal.SIGHUP)
    while "is reloaded" not in node.log():
        job = {"SLURM_JOB_ID": "7", "SLURM_JOB_UID": str(ALICE), "SLURM_JOB_GID": str(ALICE)}
        assert node.preheat("hook", "prolog", env=job).stderr == ""
        time.sleep(0.1)
    assert node.shell_job("echo $CUDA_CACHE_PATH", uid=ALICE)["stdout"].startswith(
        str(node.run_dir)
    )


def test_a_bad_file_leaves_the_old_settings(make_node):
    node = make_node('[cache]\nmax_size = "10M"')
    node.reload('[cache]\nmax_sise = "20M"')
    assert f"old settings stay: {node.config_file}:2: unknown key" in node.log()
    assert limit(node) == 10 << 20
    assert node.status()["problems"][0].startswith("not reloaded")
    node.reload("")
    assert node.status()["problems"] == []


def test_settings_that_cannot_start_give_way_to_the_old_ones(make_node):
    node = make_node('[cache]\nmax_size = "10M"')
    jobs = [node.shell_job("true") for _ in range(3)]
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        node.reload(f'[history]\nmax_jobs = 1\n[fleet]\nlisten = "127.0.0.1:{port}"')
    assert "old settings stay: cannot listen" in node.log()
    node.preheat("job", jobs[0]["id"])
    assert limit(node) == 10 << 20


def test_the_ports_are_the_same_after_a_reload(make_node):
    with (
        socket.create_server(("127.0.0.1", 0)) as one,
        socket.create_server(("127.0.0.1", 0)) as two,
    ):
        metrics, fleet = (f"127.0.0.1:{each.getsockname()[1]}" for each in (one, two))
    config = f'[fleet]\nlisten = "{fleet}"'
    node = make_node(config, flags=["--metrics-listen", metrics])
    with socket.create_connection(fleet.split(":")):
        node.scrape()
        node.reload(config)
    assert "not reloaded" not in node.log()
    assert (node.metrics_address(), node.metric("preheat_build_info")) == (metrics, 1)


def test_systemd_hears_of_readiness_life_reload_and_stop(make_node, systemd):
    def next_news():
        while (message := systemd.recv(4096).decode()) == "WATCHDOG=1":
            pass
        return message.splitlines()[0]

    node = make_node(start=False)
    node.environment |= {"NOTIFY_SOCKET": systemd.getsockname(), "WATCHDOG_USEC": "400000"}
    node.start()
    assert [systemd.recv(4096) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
    node.process.send_signal(signal.SIGHUP)
    assert (next_news(), next_news()) == ("RELOADING=1", "READY=1")
    node.reload("nonsense")
    assert next_news().startswith("STATUS=not reloaded")
    node.stop()
    assert next_news() == "STOPPING=1"

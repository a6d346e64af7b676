"""Hits and misses, with real JIT compilers."""

import contextlib
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import ALICE, BOB, NOTES_TOOL, causes, counts, descendants, need, python_with, wait_for


def test_pocl_is_cold_and_then_warm(node, opencl):
    cold, warm = node.job(opencl, 1, 2), node.job(opencl, 1, 3)
    assert (counts(cold, "pocl"), causes(cold, "pocl")) == ((0, 2), ["FIRST_TIME"])
    assert counts(warm, "pocl") == (2, 1)
    assert 0 < cold["activity"]["compile_span_seconds"] < 60
    assert not cold["activity"]["counts_shared"]
    assert not cold["activity"]["counts_incomplete"]
    assert node.totals("pocl") == (2, 3)
    assert node.metric("preheat_jit_cache_hits_total", tool="pocl") == 2
    assert node.metric("preheat_jit_cache_misses_total", tool="pocl") == 3
    assert node.metric("preheat_jit_cache_entries", tool="pocl") == 3
    assert node.metric("preheat_job_compile_span_seconds_count") == 2
    assert "pocl: 2 hits, 1 miss (first time)" in node.preheat("job", warm["id"]).stdout
    wait_for(lambda: not list(node.cache("pocl").glob("tempfile*")))


def test_a_new_launch_shape_is_a_miss_of_an_entry_that_was_read(node, opencl):
    node.job(opencl, 1, 1, 16)
    assert counts(node.job(opencl, 1, 1, 32), "pocl") == (0, 1)
    assert counts(node.job(opencl, 1, 1, 32), "pocl") == (1, 0)


def test_numba_agrees_with_its_own_count(node, numba):
    for expected in (0, 2), (2, 0):
        job = node.job(*numba)
        assert job["stdout"] == "numba: {} hits, {} misses\n".format(*expected)
        assert counts(job, "numba") == expected


def test_counts_are_exact_with_16_processes(node, opencl):
    script = f'for n in $(seq 16); do {opencl} $((n % 8)) & pids="$pids $!"; done; wait $pids'
    assert counts(node.shell_job(script), "pocl") == (0, 8)
    assert counts(node.shell_job(script), "pocl") == (8, 0)
    assert node.totals("pocl") == (8, 8)


def test_totals_are_exact_with_16_jobs_at_once(make_node):
    node = make_node(NOTES_TOOL)
    for script in "echo x > $NOTES/{0}", "cat $NOTES/{0} >&2":
        with contextlib.ExitStack() as jobs:
            for number in range(16):
                jobs.enter_context(node.running_job(script.format(number), f"cat $NOTES/{number}"))
    assert node.totals("notes") == (16, 16)


@pytest.mark.root
def test_two_users_at_once_have_their_own_counts(node, opencl):
    def twice(uid, programs):
        return [node.job(opencl, 1, programs, uid=uid) for _ in range(2)]

    with ThreadPoolExecutor(2) as pool:
        alice, bob = pool.map(twice, [ALICE, BOB], [2, 3])
    assert [counts(job, "pocl") for job in alice + bob] == [(0, 2), (2, 0), (0, 3), (3, 0)]
    assert not any(job["activity"]["counts_shared"] for job in alice + bob)
    assert (node.totals("pocl", uid=ALICE), node.totals("pocl", uid=BOB)) == ((2, 2), (3, 3))


def test_overlapping_jobs_are_marked_as_sharing(make_node):
    node = make_node(NOTES_TOOL)
    with node.running_job() as long:
        cold, warm = node.shell_job("echo x > $NOTES/a"), node.shell_job("cat $NOTES/a")
    assert [counts(job, "notes") for job in (cold, warm, long)] == [(0, 1), (1, 0), (0, 1)]
    assert all(job["activity"]["counts_shared"] for job in (cold, warm, long))
    assert node.totals("notes") == (1, 1)


def test_locks_listings_and_reads_outside_a_job_count_as_neither(make_node):
    node = make_node(NOTES_TOOL)
    node.shell_job("echo x > $NOTES/a")
    (node.cache("notes") / "a").read_text()
    job = node.shell_job("cd $NOTES; ls -l; date > a.lock; cat a.lock")
    assert counts(job, "notes") == (0, 0)
    assert node.totals("notes") == (0, 1)


def test_a_tool_without_a_file_per_entry_reports_size_only(node):
    job = node.shell_job("head -c 8192 /dev/zero > $OPTIX_CACHE_PATH/optix7cache.db")
    assert job["activity"]["tools"] == [{"tool": "optix", "bytes": "8192", "causes": []}]
    assert node.metric("preheat_jit_cache_bytes", tool="optix") == 8192
    assert node.metric("preheat_jit_cache_hits_total", tool="optix") is None


def test_lost_events_are_counted_and_misses_stay_exact(make_node):
    node = make_node(NOTES_TOOL)
    files = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) // 3 + 100
    if files > 50_000:
        pytest.skip("this kernel's queue of file events is too long to fill")
    with node.running_job() as job:
        (agent,) = descendants(node.process.pid, "cache-agent")
        subprocess.run(["kill", "-STOP", str(agent)], check=True)
        for number in range(files):
            (node.cache("notes") / str(number)).touch()
        subprocess.run(["kill", "-CONT", str(agent)], check=True)
    assert counts(job, "notes") == (0, files)
    assert job["activity"]["counts_incomplete"]
    assert node.metric("preheat_jit_cache_lost_events_total") >= 1


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_job_outlives_a_restart_of_the_daemon(make_node, how):
    node = make_node(NOTES_TOOL)
    node.shell_job("echo x > $NOTES/old")
    with node.running_job("cat $NOTES/old >&2", "echo x > $NOTES/after") as job:
        node.stop(how)
        (node.cache("notes") / "meanwhile").write_text("x")
        node.start()
    assert counts(job, "notes") == (1, 2)
    assert job["activity"]["counts_incomplete"]
    assert node.totals("notes") == (1, 3)


def test_the_storage_may_be_emptied_between_jobs(make_node):
    node = make_node(NOTES_TOOL)
    for _ in range(2):
        assert counts(node.shell_job("test ! -e $NOTES/a; echo x > $NOTES/a"), "notes") == (0, 1)
        node.empty_storage()


def test_a_new_driver_is_named_as_the_cause(make_node):
    node = make_node(nvml="gpu GPU-a")
    script = "mkdir -p $CUDA_CACHE_PATH/a/b; echo x > $CUDA_CACHE_PATH/a/b/c0ffee"
    assert causes(node.shell_job(script), "cuda") == ["FIRST_TIME"]
    node.set_nvml("driver 590.1\ngpu GPU-a")
    node.status()
    assert causes(node.shell_job(script), "cuda") == ["NEW_DRIVER"]


@pytest.mark.root
def test_the_caches_are_reachable_inside_apptainer(node, workspace, opencl):
    # A sandbox image that borrows this system's programs, and has nothing else of it.
    image = workspace / "image"
    for name in ["usr", "etc", "dev", "proc", "sys", "tmp", "var/tmp", "root"]:
        (image / name).mkdir(parents=True)
    for name in "bin", "lib", "lib64", "sbin":
        (image / name).symlink_to(f"usr/{name}")
    # The job's script has a bind list of its own.
    command = ["env", f"APPTAINER_BIND=/usr,/etc,{opencl.parent}", need("apptainer"), "exec"]
    command += ["--no-privs", "--contain", image, opencl]
    assert [counts(node.job(*command), "pocl") for _ in range(2)] == [(0, 1), (1, 0)]


def test_jax_is_opt_in_and_counted(node, installation):
    python = python_with("jax")
    command = [python, installation / "tests/programs/jax_function.py"]
    assert node.job(*command)["activity"]["tools"] == []
    cold, warm = (node.job(*command, env={"PREHEAT_WITH": "jax"}) for _ in range(2))
    assert (counts(cold, "jax"), counts(warm, "jax")) == ((0, 1), (1, 0))

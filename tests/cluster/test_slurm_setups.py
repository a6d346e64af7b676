"""Slurm as sites set it up: AutoDetect, heterogeneous jobs, private directories, and a slurm.conf
that is elsewhere or fetched from the controller."""

import contextlib
import os
import re
import shutil
import signal
import subprocess

import pytest

from cluster.slurm_cluster import PROGRAMS, Cluster
from harness import all_gone, need, open_directory, wait_for

CONFIG = '[check]\ntimeout = "60s"\nreuse = 0\n[drain]\nenabled = true\nmax_nodes = 2\n'
# The first GPU on the bus has the second device file.
AGAINST_THE_BUS = {"gpu0": "minor=1 bus=16", "gpu1": "minor=0 bus=17"}
HEALTH_CHECK = "HealthCheckProgram=/etc/preheat/slurm/health-check\nHealthCheckInterval=3600\n"
LAST_RUN = "/run/preheat/hooks/health-check"
REVERSED_GRES = "Name=gpu File=@/devices/gpu1\nName=gpu File=@/devices/gpu0\n"
PRIVATE_TMP = "JobContainerType=job_container/tmpfs\nPrologFlags=Contain\n"


class Site(Cluster):
    """Its slurm.conf is in `conf`, which only the environment of the Slurm programs names. slurmd
    is a copy in `slurmd`, so that a test can replace it."""

    def __init__(self, directory, nodes, slurm_lines, files, slurmd_options):
        super().__init__(directory, nodes, slurm_lines)
        self.conf, self.slurmd = self.directory / "conf", self.directory / "slurmd"
        self.files, self.slurmd_options = files, slurmd_options

    def write_shared_files(self, installation):
        super().write_shared_files(installation)
        (self.directory / "etc/slurm").rename(self.conf)
        (self.directory / "etc/resolv.conf").write_text("nameserver 127.0.0.1\n")
        (self.directory / "containers").mkdir()
        shutil.copy(shutil.which("slurmd"), self.slurmd)
        for name, text in self.files.items():
            (self.conf / name).write_text(text.replace("@", str(self.directory)))

    def command(self, host, *words, user="root", env=None):
        if words[0] == "slurmd":
            options = [each.replace("@", str(self.directory)) for each in self.slurmd_options]
            words = [self.slurmd, *options]
        if host == "ctl" or (words[0] == self.slurmd and not self.slurmd_options):
            env = {"SLURM_CONF": self.conf / "slurm.conf"} | (env or {})
        return super().command(host, *words, user=user, env=env)

    def stop(self, host, program):
        pid = int(self.on(host, "cat", f"/run/{program}.pid").stdout)
        os.kill(pid, signal.SIGTERM)
        wait_for(lambda: all_gone([pid]), 60)

    def restart_slurmd(self):
        self.stop("n1", "slurmd")
        self.on("n1", "slurmd")
        wait_for(lambda: ":6818 " in self.on("n1", "ss", "-ltn").stdout, 60)

    def wait_for_file(self, path):
        wait_for(lambda: self.on("n1", "test", "-e", path, status=None).returncode == 0, 60)

    def srun(self, script, *options):
        """The job's id, and its other words."""
        words = ["srun", "--quiet", *options, "sh", "-c", f"echo $SLURM_JOB_ID; {script}"]
        job, *output = self.on("ctl", *words, user="alice").stdout.split()
        self.settle()
        return job, output

    def settle(self):
        wait_for(lambda: not self.on("ctl", "squeue", "-h").stdout, 60)

    @contextlib.contextmanager
    def allocation(self, *options):
        """It starts no step by itself, so no prolog tells of it."""
        said = self.on("ctl", "salloc", "--no-shell", *options, user="alice").stderr
        job = re.search(r"Granted job allocation (\d+)", said)[1]
        try:
            yield job
        finally:
            self.on("ctl", "scancel", job)
            self.settle()

    def checked(self):
        """The GPUs that an operator's check of n1 touches, and its verdict."""
        self.gpus["n1"].take_launches()
        verdict = self.json("n1", "check", status=None)
        return self.gpus["n1"].take_launches(), verdict

    def checked_by_prolog(self, gpus):
        self.gpus["n1"].take_launches()
        self.srun("true", "-w", "n1", f"--gres=gpu:{gpus}")
        return self.gpus["n1"].take_launches()

    def record(self, job, node="n1"):
        records = self.json(node, "job", job)["nodes"]
        return next(each for each in records if each["node"] == node)

    def unreachable_jobs(self):
        fetch = (
            "import urllib.request as u; print(u.urlopen('http://127.0.0.1:9748/metrics').read())"
        )
        metrics = self.on("n1", "/usr/bin/python3", "-BIS", "-c", fetch).stdout
        return int(re.search(r'jobs_unmanaged_total{reason="unreachable"} (\d+)', metrics)[1])

    def doctor(self, topic):
        findings = self.json("n1", "doctor", status=None)["findings"]
        return [each for each in findings if each["topic"] == topic]

    def restart_daemon(self, local_dir=None):
        self.stop_daemon("n1")
        self.configure("n1", CONFIG)
        config = self.directory / "n1/preheat.toml"
        line = f'local_dir = "{local_dir}"' if local_dir else ""
        config.write_text(config.read_text().replace('local_dir = "/var/cache"', line))
        self.start_daemon("n1")

    def cache(self):
        return self.json("n1", "status")["nodes"][0]["cache"]


@contextlib.contextmanager
def site(installation, nodes=1, slurm_lines="", files=None, slurmd_options=()):
    if os.geteuid() != 0:
        pytest.skip("needs root")
    for program in PROGRAMS:
        need(program)
    made = Site(open_directory(), nodes, slurm_lines, files or {}, slurmd_options)
    try:
        yield made.up(installation, CONFIG)
    finally:
        made.down()
        print(f"--- n1's log\n{made.log('n1')}")
        shutil.rmtree(made.directory)


# Slurm's own stand-in for AutoDetect. It sorts the GPUs by their links.
AUTODETECT = {
    "fake_gpus.conf": "(null)|4|0-3|-1,0|@/devices/gpu1|(null)|nvidia_gpu_env\n"
    "(null)|4|0-3|0,-1|@/devices/gpu0|(null)|nvidia_gpu_env\n"
}


@pytest.fixture(scope="module")
def detected(installation):
    lines = "SchedulerParameters=bf_interval=1,sched_interval=1,batch_sched_delay=0\n"
    with site(installation, 2, lines, AUTODETECT) as made:
        made.set_nvml("n1", **AGAINST_THE_BUS)
        yield made


def test_no_gpu_is_checked_while_the_order_is_unknown_and_slurm_has_allocated_one(detected):
    with detected.allocation("-w", "n1", "--gres=gpu:1"):
        launches, verdict = detected.checked()
    assert (launches, verdict["outcome"]) == ([], "BUSY")


def test_the_prolog_checks_the_gpu_that_slurmd_means(detected):
    assert detected.checked_by_prolog(1) == ["GPU-fake-0"]
    learned = detected.on("n1", "stat", "-c%y", "/run/preheat/slurm-setup").stdout
    assert detected.checked_by_prolog(1) == ["GPU-fake-0"]
    assert detected.on("n1", "stat", "-c%y", "/run/preheat/slurm-setup").stdout == learned


def test_an_allocation_without_a_step_keeps_checks_and_benchmarks_off_its_gpu(detected):
    detected.health_check("n1")
    with detected.allocation("-w", "n1", "--gres=gpu:1"):
        launches, verdict = detected.checked()
        assert launches == ["GPU-fake-1"]
        assert "Slurm has allocated it to a job" in verdict["reason"]
        detected.health_check("n1")
        assert detected.gpus["n1"].take_launches() == ["GPU-fake-1"]
        refused = detected.on("n1", "preheat", "bench", "reduce", "--backend=cuda", status=3)
        assert "Slurm has allocated GPUs of this node" in refused.stderr
    assert detected.checked()[0] == ["GPU-fake-0", "GPU-fake-1"]


def test_every_component_of_a_heterogeneous_job_gets_its_caches_at_one_path(detected):
    show = "touch $TRITON_CACHE_DIR/x; mkdir $VLLM_CACHE_ROOT && echo $VLLM_CACHE_ROOT"
    parts = ["-n1", "-w", "n1", ":", "-n1", "-w", "n2"]
    first, output = detected.srun(show, *parts)
    paths = [word for word in output if word != first]
    assert len(paths) == 2
    assert paths[0] == paths[1]
    assert re.fullmatch(rf"/run/preheat/cache/61001/[^/]+/job-{first}-het/vllm", paths[0])
    record = detected.record(int(first) + 1, "n2")
    assert not record.get("unmanaged_reason")
    assert "MULTI_NODE" in str(record["activity"])
    assert detected.on("n2", "find", "/var/cache", "-name", f"job-{first}*").stdout == ""


@pytest.mark.long
def test_a_component_whose_first_step_is_its_own(detected):
    show = "sh -c 'mkdir -p $VLLM_CACHE_ROOT && echo $VLLM_CACHE_ROOT'"
    script = f"srun --het-group=1 {show}; srun --het-group=0,1 {show}; {show}"
    parts = ["-n1", "-w", "n1", ":", "-n1", "-w", "n2"]
    words = ["sbatch", "--parsable", "--output=het.out", *parts, "--wrap", script]
    job = detected.on("ctl", *words, user="alice").stdout.strip()
    detected.settle()
    paths = (detected.directory / "work/het.out").read_text().split()
    assert paths == [paths[0]] * 4
    assert paths[0].endswith(f"/job-{job}-het/vllm")


@pytest.mark.long
def test_a_long_check_stops_when_its_gpu_is_allocated(detected):
    detected.health_check("n1")
    detected.gpus["n1"].set(script="sleep 50")
    detected.gpus["n1"].take_launches()
    try:
        with subprocess.Popen(
            detected.command("n1", "preheat", "check", "--gpus=GPU-fake-0"),
            stdout=subprocess.PIPE,
            text=True,
        ) as check:
            wait_for(detected.gpus["n1"].take_launches)
            with detected.allocation("-w", "n1", "--gres=gpu:1"):
                assert "a job was allocated it during the check" in check.communicate()[0]
    finally:
        detected.gpus["n1"].set()


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("echo no plugin >&2; exit 1", "exited with status 1: no plugin"),
        pytest.param("exec /bin/sleep 60", "timed out", marks=pytest.mark.long),
    ],
)
def test_without_slurmds_word_only_a_job_with_all_gpus_is_checked(detected, script, cause):
    detected.slurmd.unlink()
    detected.slurmd.write_text(f"#!/bin/sh\n{script}\n")
    detected.slurmd.chmod(0o755)
    (detected.conf / "gres.conf").touch()
    try:
        assert detected.checked_by_prolog(1) == []
        assert detected.checked_by_prolog(2) == ["GPU-fake-0", "GPU-fake-1"]
        (finding,) = detected.doctor("daemon")
        assert f"slurmd -G {cause}" in finding["detail"]
    finally:
        shutil.copy(shutil.which("slurmd"), detected.slurmd)
    detected.health_check("n1")
    assert detected.checked_by_prolog(1) == ["GPU-fake-0"]


@pytest.mark.long
def test_an_order_that_the_running_slurmd_has_not_read_is_not_believed(installation):
    with site(installation) as made:
        assert made.checked_by_prolog(1) == ["GPU-fake-0"]
        (made.conf / "gres.conf").write_text(REVERSED_GRES.replace("@", str(made.directory)))
        assert made.checked_by_prolog(1) == []
        made.restart_slurmd()
        assert made.checked_by_prolog(1) == ["GPU-fake-1"]


@pytest.mark.long
def test_without_the_controller_gpus_are_checked_only_once_slurmd_is_stopped(installation):
    with site(installation) as made:
        made.stop("ctl", "slurmctld")
        launches, verdict = made.checked()
        assert launches == []
        assert "stop slurmd" in verdict["reason"]
        made.stop("n1", "slurmd")
        assert made.checked()[0] == ["GPU-fake-0", "GPU-fake-1"]


@pytest.mark.parametrize(
    "slurmd_options",
    [
        pytest.param((), id="environment", marks=pytest.mark.long),
        pytest.param(("-f", "@/conf/slurm.conf"), id="option", marks=pytest.mark.long),
        pytest.param(("--conf-server", "ctl"), id="configless"),
    ],
)
def test_slurmds_own_health_check_finds_its_configuration(installation, slurmd_options):
    lines = HEALTH_CHECK + "SlurmctldParameters=enable_configless\n"
    with site(installation, 1, lines, {"gres.conf": REVERSED_GRES}, slurmd_options) as made:
        # slurmd runs it when it starts.
        made.wait_for_file(LAST_RUN)
        assert made.on("n1", "cat", LAST_RUN).stdout == ""
        assert made.checked_by_prolog(1) == ["GPU-fake-1"]
        with made.allocation("--gres=gpu:1"):  # For such a gres.conf, sinfo shows only a count.
            assert made.checked()[0] == ["GPU-fake-0"]
        made.gpus["n1"].set(slow="1:40")
        made.on("n1", "rm", "/run/preheat/slurm-setup")
        made.restart_slurmd()
        wait_for(lambda: made.states()["n1"][1].startswith("preheat: gpu_slow"), 60)
        assert [each["outcome"] for each in made.doctor("slurm")] == ["OK"]


@pytest.fixture(scope="module")
def private_tmp(installation):
    files = {"job_container.conf": "AutoBasePath=true\nBasePath=@/containers/n1\n"}
    with site(installation, 1, PRIVATE_TMP, files) as made:
        yield made


def test_caches_leave_a_hidden_directory_but_not_under_a_job(private_tmp):
    made = private_tmp
    made.restart_daemon("/tmp")
    assert "its own /tmp" in made.doctor("storage")[0]["detail"], "before any hook has run"
    made.restart_daemon()
    assert made.cache()["directory"] == "/tmp/preheat-cache"
    wait = "touch started; until [ -e go ]; do sleep 0.05; done; test -d $TRITON_CACHE_DIR"
    with subprocess.Popen(made.command("n1", "preheat", "run", "--", "sh", "-c", wait)) as run:
        try:
            wait_for((made.directory / "work/started").exists)
            job, output = made.srun("echo [$TRITON_CACHE_DIR]")
            assert output == ["[]"]
            assert "gives each job its own /tmp" in made.record(job)["unmanaged_reason"]
            assert made.unreachable_jobs() == 1
            wait_for(lambda: "jobs get no caches: the caches are hidden" in made.log("n1"))
            assert made.cache()["directory"] == "/tmp/preheat-cache"
        finally:
            (made.directory / "work/go").touch()
    assert run.returncode == 0
    wait_for(lambda: made.cache()["directory"] not in ("", "/tmp/preheat-cache"))
    assert made.srun("test -w $TRITON_CACHE_DIR && echo warm")[1] == ["warm"]
    assert [each["outcome"] for each in made.doctor("storage")] == ["OK"]


@pytest.mark.long
def test_a_named_directory_that_is_hidden_is_kept_and_reported(private_tmp):
    made = private_tmp
    made.on("n1", "ln", "-s", "/tmp", "/var/cache/link")
    made.restart_daemon("/var/cache/link")
    job, output = made.srun("echo [$TRITON_CACHE_DIR]")
    assert output == ["[]"]
    assert "hidden" in made.record(job)["unmanaged_reason"]
    (finding,) = made.doctor("storage")
    assert "job_container/tmpfs" in finding["detail"]
    assert "local_dir" in finding["mend"]


def test_a_task_that_cannot_reach_its_caches_for_another_reason_counts_once(private_tmp):
    made = private_tmp
    made.restart_daemon("/var/cache")
    with made.allocation() as job:
        made.wait_for_file(f"/run/preheat/jobs/{job}.offer")
        # As in a container that has the run directory and lacks the caches.
        hide = (
            "mount -t tmpfs none /var/cache; setpriv --reuid=alice /etc/preheat/slurm/task-prolog"
        )
        for _ in range(2):
            done = made.on("n1", "unshare", "--mount", "sh", "-ec", hide, env={"SLURM_JOB_ID": job})
            assert "CACHE_DIR" not in done.stdout
    assert "a task could not reach" in made.record(job)["unmanaged_reason"]
    assert made.unreachable_jobs() == 1
    assert job not in made.on("n1", "ls", "/run/preheat/hooks").stdout

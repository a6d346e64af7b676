"""The SPANK plugin in a real Slurm without a TaskProlog. A plugin of ours stands in for pyxis."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from cluster.slurm_cluster import PROGRAMS, Cluster
from diagnosis import Diagnosis
from harness import ALICE, NOTES_TOOL, REPOSITORY, need, open_directory, wait_for

CONFIG = f'[check]\ntimeout = "60s"\n{NOTES_TOOL}'
SOURCE = (REPOSITORY / "deploy/spank/preheat_spank.c").read_text()
MOUNTS = (REPOSITORY / "deploy/slurm/enroot.fstab").read_text()
# Without the lines that only the TaskProlog needs.
CACHE_MOUNTS = MOUNTS.partition("# The TaskProlog")[0]


class Site(Cluster):
    def write_shared_files(self, installation):
        super().write_shared_files(installation)
        self.conf = self.directory / "etc/slurm/slurm.conf"
        self.conf.write_text(self.conf.read_text().replace("\nTaskProlog=", "\n#TaskProlog="))
        pyxis = (REPOSITORY / "tests/programs/fake_pyxis.c").read_text()
        self.pyxis = self.compile("spank_pyxis.so", pyxis)
        self.plugin = self.build("preheat_spank.so", installation / "bin")
        (self.directory / "etc/enroot/mounts.d").mkdir(parents=True)
        (self.directory / "image").write_text("IN_IMAGE=yes\n")
        self.set_up()

    def compile(self, name, source):
        flags = ["-shared", "-fPIC", "-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-Werror"]
        command = [need("cc"), *flags, "-o", self.directory / name, "-xc", "-"]
        subprocess.run(command, input=source, text=True, check=True, umask=0o022)
        return self.directory / name

    def build(self, name, programs, source=SOURCE):
        return self.compile(name, source.replace('"/usr/bin"', f'"{programs}"'))

    def set_up(self, line=None, *, stack=None, mounts=CACHE_MOUNTS):
        """Slurm reads plugstack.conf anew for each step."""
        stack = stack or f"required {self.pyxis}\n{line or f'optional {self.plugin}'}\n"
        (self.directory / "etc/slurm/plugstack.conf").write_text(stack)
        (self.directory / "etc/enroot/mounts.d/50-preheat.fstab").write_text(mounts)

    def srun(self, script, *options, **how):
        words = ["srun", "--quiet", "-w", "n1", *options, "sh", "-ec", script]
        return self.on("ctl", *words, user="alice", **how)

    def submit(self, script, *options):
        """The job's id, once its script has started."""
        words = ["sbatch", "--parsable", "--output=%j.out", *(options or ["-w", "n1"]), "--wrap"]
        job = self.on("ctl", *words, f"echo started; {script}", user="alice").stdout.strip()
        wait_for(lambda: self.lines(job), 60)
        return job

    def lines(self, job):
        file = self.directory / f"work/{job}.out"
        return file.read_text().splitlines() if file.exists() else []

    def final_lines(self, job):
        wait_for(lambda: not self.on("ctl", "squeue", "-h", "-j", job).stdout, 60)
        return self.lines(job)[1:]

    def doctor(self, host="n1", *settings):
        """On `task-prolog`. The settings are added to a copy of slurm.conf."""
        copy = self.conf.with_name("changed.conf")
        copy.write_text("\n".join([self.conf.read_text(), *settings, ""]))
        words = ["preheat", "doctor", "--json", "--timeout", "60s"]
        return Diagnosis(self.on(host, *words, status=None, env={"SLURM_CONF": copy}))


@pytest.fixture(scope="module")
def running_site(installation):
    if os.geteuid() != 0:
        pytest.skip("needs root")
    if not Path("/usr/include/slurm/spank.h").exists():
        pytest.skip("needs Slurm's headers")
    for program in PROGRAMS:
        need(program)
    made = Site(open_directory(), nodes=2)
    try:
        yield made.up(installation, CONFIG)
    finally:
        made.down()
        shutil.rmtree(made.directory)


@pytest.fixture
def site(running_site):
    running_site.set_up()
    return running_site


@pytest.fixture
def in_container(site):
    if site.on("n1", "unshare", "--user", "true", user="alice", status=None).returncode != 0:
        pytest.skip("needs user namespaces")
    return f"--container-image={site.directory}/image"


@pytest.fixture
def programs(site, request):
    """Lists a plugin that runs scripts as preheat's programs. Gives a function that writes them."""
    directory = site.directory / request.node.name
    directory.mkdir()
    site.set_up(f"optional {site.build('preheat_scripts.so', directory)}")

    def write(script):
        for name in "preheat", "preheat-task-prolog":
            (directory / name).write_text(f"#!/bin/sh\n{script}\n")
            (directory / name).chmod(0o755)

    return write


def test_each_task_gets_its_variables_and_nothing_is_printed(site):
    odd = {"PREHEAT_RUN_DIR": "/nowhere", "TRITON_CACHE_DIR": "/own"}
    done = site.srun('echo "$TRITON_CACHE_DIR $NOTES"; echo x >$NOTES/quiet', "-n2", env=odd)
    assert re.fullmatch(rf"(/own /run/preheat/cache/{ALICE}/\S+/notes\n){{2}}", done.stdout)
    assert done.stderr == ""


def test_a_users_text_stays_text(site):
    text = "%n%s\nexport INJECTED=1\n\x1b[2J$(id)"
    done = site.srun('echo "[$INJECTED]"', f"--job-name={text}", env={"PREHEAT_WITHOUT": text})
    *warnings, last = done.stdout.splitlines()
    assert last == "[]"
    assert 'preheat: ignoring the unknown tool "%n%s export"' in warnings[0]
    assert all(line.startswith("preheat: ") and line.isprintable() for line in warnings)


def test_a_container_without_any_of_preheats_programs_gets_the_hosts_cache(site, in_container):
    site.srun("echo warm >$NOTES/kernel")
    absent = f"test ! -e /etc/preheat; test ! -e {site.directory}"
    done = site.srun(f"{absent}; echo $IN_IMAGE $(id -u); cat $NOTES/kernel", in_container, "-n2")
    assert sorted(done.stdout.splitlines()) == ["warm", "warm", "yes 0", "yes 0"]


def test_an_images_own_variable_wins(site, in_container):
    image = site.directory / "image-with-cache"
    image.write_text("TRITON_CACHE_DIR=/opt/triton\n")
    done = site.srun("echo $TRITON_CACHE_DIR ${NOTES##*/}", f"--container-image={image}")
    assert done.stdout == "/opt/triton notes\n"


def test_a_container_without_the_mounts_loses_what_the_batch_script_had(site, in_container):
    site.set_up(mounts="")
    show = "sh -c 'echo [${NOTES##*/}]'"
    assert site.final_lines(site.submit(f"{show}; srun {in_container} {show}")) == ["[notes]", "[]"]


def test_the_summary_ends_a_job_once_if_it_used_a_cache(site):
    site.set_up(f"optional {site.plugin} summary")
    job = site.submit("srun --export=NONE /bin/sh -c 'echo 1 >$NOTES/summed'; echo done")
    said, summary = site.final_lines(job)
    assert said == "done"
    assert summary.startswith(f"preheat: job {job} on n1: notes: 0 hits, 1 miss")
    use = "cat $NOTES/summed 2>/dev/null || echo 1 >$NOTES/summed"
    assert re.fullmatch(
        "preheat: job .* on n1: notes: 1 hit.*\n", site.srun(use, "-N2", "-n6").stderr
    )
    assert site.srun("true").stderr == ""


def test_a_job_that_was_cancelled_on_a_faulty_node_is_told_last(site):
    site.set_up(f"optional {site.plugin} summary")
    options = ["-w", "n1", "--gres=gpu:1"]
    job = site.submit("echo 1 >$NOTES/cancelled; sleep 600", *options)
    neighbour = site.submit("sleep 600", *options)
    site.kernel_logs["n1"].xid(1, 31)
    site.kernel_logs["n1"].xid(0, 31)
    site.kernel_logs["n1"].xid(0, 119, process="%n\x1b[2J")
    site.on("ctl", "scancel", job, neighbour)
    assert site.final_lines(job)[-1] == (
        f"preheat: node n1 was at fault in job {job}: GPU 0 (0000:10:00.0) logged Xid 119 "
        f"(its firmware timed out); see: preheat job {job}"
    )
    assert not any("preheat" in line for line in site.final_lines(neighbour))


def test_a_jobs_second_node_tells_of_its_fault_when_a_step_fails(site):
    wait = "until [ -e fail ]; do sleep 0.1; done"
    job = site.submit(
        f"srun true; touch on-both; {wait}; srun true; echo next; srun -O -N2 -n4 false",
        "-N2",
        "--gres=gpu:2",
    )
    wait_for(lambda: (site.directory / "work/on-both").exists(), 60)
    site.kernel_logs["n2"].xid(1, 79, "GPU has fallen off the bus.")
    (site.directory / "work/fail").touch()
    first, *rest = site.final_lines(job)
    (line,) = [each for each in rest if "preheat" in each]
    assert first == "next"
    assert line.startswith(f"preheat: node n2 was at fault in job {job}: GPU 1 ")


def test_the_last_line_is_made_as_the_user_with_nothing_of_the_job_or_of_slurm(site, programs):
    programs("[ $# = 0 ] || echo %n%s $(id -u) $(id -G) [$OWN] $(ls /proc/self/fd); echo second")
    # The descriptors: the standard three, the program's own file, and the directory that ls reads.
    assert site.srun("true", env={"OWN": "1"}).stderr == f"%n%s {ALICE} 65534 [] 0 1 2 3 4\n"


@pytest.mark.parametrize(
    "scripts",
    [
        pytest.param(["echo export A=1; exit 1", "echo export A=1; kill -SEGV $$"], id="failing"),
        pytest.param(
            ["yes export A=1", r"printf '\0\377\nexport\nexport =\nunset '"], id="garbled"
        ),
        pytest.param(
            ["echo export A=1; exec sleep 600", "echo export A=1; exec sleep 600 >&-"],
            id="hung",
            marks=pytest.mark.long,
        ),
    ],
)
def test_broken_programs_change_nothing(site, programs, scripts):
    for script in scripts:
        programs(script)
        done = site.srun("echo ran [$A]; exit 7", status=7, timeout=60)
        assert done.stdout == "ran []\n"
        assert "A=1" not in done.stderr


@pytest.mark.long
def test_a_plugin_that_cannot_work_fails_no_job_and_the_doctor_finds_it(site):
    other_release = (
        "#undef SLURM_VERSION_NUMBER\n#define SLURM_VERSION_NUMBER 0x150801\n#define BIN"
    )
    old = SOURCE.replace("#define BIN", other_release)
    for plugin, finding in {
        site.build("preheat_old.so", site.directory / "bin", old): "was built for Slurm 21.08",
        site.build("preheat_removed.so", "/nowhere"): "looks for preheat in /nowhere",
    }.items():
        site.set_up(f"optional {plugin}")
        assert site.srun("echo ran [$NOTES]").stdout == "ran []\n"
        assert re.search(f"{finding}.* cc -shared", site.doctor().fault("task-prolog"))


@pytest.mark.long
def test_a_job_runs_and_ends_while_the_daemon_is_frozen_or_gone(site):
    site.daemons["n1"].send_signal(signal.SIGSTOP)
    try:
        assert site.srun("echo ran").stdout == "ran\n"
    finally:
        site.stop_daemon("n1", signal.SIGKILL)
    done = site.srun("echo ran")
    site.start_daemon("n1")
    assert (done.stdout, done.stderr) == ("ran\n", "")


def test_the_doctor_accepts_the_plugin_in_place_of_the_task_prolog(site):
    assert str(site.plugin) in site.doctor().on("task-prolog", "OK")
    assert str(site.plugin) in site.doctor("ctl").on("task-prolog", "SKIPPED")


def test_the_doctor_finds_what_would_fail_container_jobs(site):
    found = site.doctor("n1", "TaskProlog=/etc/preheat/slurm/task-prolog").fault("task-prolog")
    assert re.search("does not mount /etc/preheat/slurm/task-prolog.* fail|any TaskProlog", found)
    parts = site.directory / "etc/slurm/parts"
    parts.mkdir()
    (parts / "preheat.conf").write_text(f"required {site.plugin}  # ours\n")
    (parts / "pyxis.conf").write_text(f"required {site.pyxis}\n")
    site.set_up(stack="include parts/*.conf\n", mounts="")
    found = site.doctor().fault("task-prolog")
    for fault in "is required", "comes before pyxis", "does not mount /run/preheat/cache":
        assert fault in found

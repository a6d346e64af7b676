"""Starts real daemons and talks to them as users do."""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

import pytest

from fake_gpus import KernelLog

REPOSITORY = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("PREHEAT_BUILD_DIR", REPOSITORY / "build"))
ALICE, BOB = 61001, 61002

# A tool as a site would add it, for tests that need entries quickly. A file is an entry.
NOTES_TOOL = """
[tools.notes]
directories = { NOTES = "" }
entry = '^([^/]+)$'
counted = '.'
scratch = '\\.lock$'
share = true
formats = { lines = '\\.txt$' }
"""


def wait_for(condition, seconds=20):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.02)
    return value


def open_directory():
    """Unlike pytest's own, it is short enough for a socket, and other users can reach it."""
    path = Path(tempfile.mkdtemp(prefix="preheat-test-", dir="/var/tmp"))
    path.chmod(0o755)
    return path


def copy_installation(build=BUILD):
    """The build's programs, copied to where every user can run them."""
    path = open_directory()
    for part in ("bin", "lib", "tests/bin", "tests/lib"):
        if (build / part).exists():
            shutil.copytree(build / part, path / part, ignore=shutil.ignore_patterns("*_tests"))
    shutil.copytree(Path(__file__).parent / "programs", path / "tests/programs")
    for item in path.rglob("*"):
        item.chmod(0o755)
    return path


def from_run_platforms(variable):
    """A directory that tests/run-platforms has made."""
    return Path(
        os.environ.get(variable) or pytest.skip(f"needs ${variable}; see tests/run-platforms")
    )


def is_sanitized(installation):
    return "san.so" in subprocess.check_output(["ldd", installation / "bin/preheatd"], text=True)


def need(program):
    return shutil.which(program) or pytest.skip(f"needs {program}")


def python_with(module):
    """An interpreter that has the module: this one, or one on the PATH."""
    others = [shutil.which("python3", path=directory) for directory in os.get_exec_path()]
    probe = f"import importlib.util, sys; sys.exit(not importlib.util.find_spec('{module}'))"
    for python in filter(None, [sys.executable, *others]):
        if subprocess.run([python, "-c", probe], capture_output=True, check=False).returncode == 0:
            return python
    return pytest.skip(f"needs Python's {module}")


def as_user(uid):
    """Arguments for subprocess. The uid needs no account."""
    return {} if uid is None else {"user": uid, "group": uid, "extra_groups": []}


def plain_environment(**more):
    kept = ("PATH", "LD_LIBRARY_PATH", "ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS")
    return {name: os.environ[name] for name in kept if name in os.environ} | more


def code_blocks(page, heading, language):
    text = (REPOSITORY / "docs" / page).read_text()
    section = re.split(r"^##+ ", text.partition(f"# {heading}\n")[2], flags=re.M)[0]
    return re.findall(rf"^```{language}\n(.*?)^```", section, re.M | re.S)


def only_line(done, status):
    assert (done.returncode, done.stdout) == (status, ""), done.stderr
    lines = done.stderr.splitlines()
    assert len(lines) == 1, done.stderr
    return lines[0]


def parents():
    """Each live process's parent."""
    found = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError):
            fields = stat.read_text().rpartition(")")[2].split()
            if fields[0] != "Z":
                found[int(stat.parent.name)] = int(fields[1])
    return found


def descendants(pid, containing=""):
    """Those whose command line holds the text."""
    family, found = parents(), [pid]
    for member in found:
        found += [child for child, parent in family.items() if parent == member]
    return [member for member in found[1:] if containing in command_line(member)]


def command_line(pid):
    try:
        return Path(f"/proc/{pid}/cmdline").read_text().replace("\0", " ")
    except OSError:
        return ""


def memory_of(pid):
    """Resident bytes, shared libraries included."""
    return 1024 * int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def all_gone(pids):
    return not set(pids) & set(parents())


def slurm_job(job_id, uid=ALICE):
    """What Slurm tells a hook."""
    return {"SLURM_JOB_ID": str(job_id), "SLURM_JOB_UID": str(uid), "SLURM_JOB_GID": str(uid)}


def counts(job, tool):
    """A job's (hits, misses) for a tool."""
    uses = [use for use in job["activity"]["tools"] if use["tool"] == tool and "hits" in use]
    return (int(uses[0]["hits"]), int(uses[0]["misses"])) if uses else (0, 0)


def causes(job, tool):
    return next(use["causes"] for use in job["activity"]["tools"] if use["tool"] == tool)


class Node:
    """One preheatd. `nvml` describes its NVIDIA GPUs, as fake_nvml.cpp explains."""

    def __init__(self, directory, installation, config="", flags=(), uid=None, nvml=None):
        self.directory, self.installation, self.uid = directory, installation, uid
        self.run_dir, self.local_dir = directory / "run", directory / "local"
        self.config_file = directory / "preheat.toml"
        self.flags, self.process = list(flags), None
        self.environment = plain_environment()
        directory.mkdir()
        if uid is not None:
            os.chown(directory, uid, uid)
        self.config_file.write_text(config)
        self.kernel_log = KernelLog(directory / "kmsg")
        if nvml is not None:
            library = shutil.copy(installation / "tests/lib/fake-nvml.so", directory)
            self.set_nvml(nvml)
            line = f'[inventory]\nnvml_library = "{library}"\n'
            known = "[inventory]\n" in config
            self.config_file.write_text(
                config.replace("[inventory]\n", line) if known else f"{config}\n{line}"
            )

    def set_nvml(self, text):
        (self.directory / "fake-nvml.so.new").write_text(text)
        (self.directory / "fake-nvml.so.new").rename(self.directory / "fake-nvml.so.txt")

    def daemon_command(self):
        defaults = {
            "--config": self.config_file,
            "--run-dir": self.run_dir,
            "--state-dir": self.directory / "state",
            "--local-dir": self.local_dir,
            "--metrics-listen": "127.0.0.1:0",
            "--kernel-log": self.kernel_log.file,
        }
        given = {
            flag: value for flag, value in defaults.items() if value and flag not in self.flags
        }
        words = [word for pair in given.items() for word in pair]
        return [self.installation / "bin/preheatd", *words, *self.flags]

    def start(self):
        before = self.log().count("is ready")
        with (self.directory / "log").open("a") as log:
            self.process = subprocess.Popen(
                self.daemon_command(), stderr=log, env=self.environment, **as_user(self.uid)
            )
        wait_for(lambda: self.log().count("is ready") > before or self.process.poll() is not None)
        assert self.process.poll() is None, self.log()
        return self

    def stop(self, how=signal.SIGTERM):
        """The daemon's exit status, or None if it was not running."""
        process, self.process = self.process, None
        if process is None:
            return None
        children = descendants(process.pid)
        process.send_signal(how)
        process.send_signal(signal.SIGCONT)
        try:
            return process.wait(30)
        finally:
            process.kill()
            wait_for(lambda: all_gone(children))

    def reload(self, config):
        """Returns once the daemon serves with the new file, or has refused it."""

        def outcomes():
            return len(re.findall(r"is reloaded|not reloaded", self.log()))

        before = outcomes()
        self.config_file.write_text(config)
        self.process.send_signal(signal.SIGHUP)
        wait_for(lambda: outcomes() > before, 60)

    def stop_private_daemon(self):
        """Ends the one that `preheat run` started in this node's run directory."""
        with socket.socket(socket.AF_UNIX) as link:
            link.connect(str(self.run_dir / "preheat.sock"))
            pid = struct.unpack("3i", link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
        family = [pid, *descendants(pid)]
        os.kill(pid, signal.SIGTERM)
        wait_for(lambda: all_gone(family))

    def empty_storage(self):
        """As an operator would, under a running daemon. An agent may be writing its ledger."""
        remove = ["rm", "-rf", self.local_dir]
        wait_for(lambda: subprocess.run(remove, capture_output=True, check=False).returncode == 0)

    def log(self):
        file = self.directory / "log"
        return file.read_text() if file.exists() else ""

    def spawn(self, *arguments, uid=None, env=None, **options):
        return subprocess.Popen(
            [self.installation / "bin/preheat", *map(str, arguments)],
            env=plain_environment(PREHEAT_RUN_DIR=str(self.run_dir), SLURM_CONF=os.devnull)
            | (env or {}),
            cwd="/",
            text=True,
            **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | options,
            **as_user(self.uid if uid is None else uid),
        )

    def preheat(self, *arguments, status=0, timeout=120, **options):
        """Runs the client, and checks its exit status unless that is None."""
        with self.spawn(*arguments, **options) as client:
            try:
                output = client.communicate(timeout=timeout)
            finally:
                client.kill()
        done = subprocess.CompletedProcess(arguments, client.returncode, *output)
        assert status in (None, done.returncode), done.stdout + done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self.preheat(*arguments, "--json", **options).stdout)

    def status(self):
        return self.json("status")["nodes"][0]

    def problems(self):
        return "\n".join(self.status()["problems"])

    def prolog_gets_caches(self, job_id, uid=ALICE):
        self.preheat("hook", "prolog", env=slurm_job(job_id, uid))
        task = self.preheat("hook", "task-prolog", env=slurm_job(job_id, uid), uid=uid)
        return f"={self.run_dir}/cache/{uid}/" in task.stdout

    def report_of(self, stderr, **options):
        """The record of the job whose `preheat run` printed this."""
        found = re.search(r"job (run-\w+):", stderr)
        assert found, stderr
        return self.json("job", found[1], **options)["nodes"][0]

    def job(self, *command, **options):
        """Runs a job, and gives its record, with what it printed under "stdout"."""
        done = self.preheat("run", "--", *command, **options)
        return self.report_of(done.stderr, uid=options.get("uid")) | {"stdout": done.stdout}

    def shell_job(self, script, **options):
        return self.job("sh", "-ec", script, **options)

    @contextlib.contextmanager
    def running_job(self, before=":", after=":", **options):
        """A job that runs during the block. Its record is in the dictionary afterwards."""
        script = f"{before}\necho $PREHEAT_JOB_ID\nread -r _\n{after}"
        with self.spawn("run", "--", "sh", "-ec", script, **options) as client:
            try:
                record = {"id": client.stdout.readline().strip()}
                yield record
                stdout, stderr = client.communicate("\n", timeout=60)
            finally:
                client.kill()
        assert client.returncode == 0, stderr
        record |= {"stdout": stdout, "stderr": stderr}
        if self.process:
            record |= self.json("job", record["id"], uid=options.get("uid"))["nodes"][0]

    def cache(self, tool, uid=None):
        """The directory of a tool's cache, by the path that jobs see."""
        uid = next(each for each in (uid, self.uid, os.geteuid()) if each is not None)
        (directory,) = (self.run_dir / "cache" / str(uid)).glob(f"*/{tool}")
        return directory

    def totals(self, tool, **options):
        """The caller's (hits, misses) so far."""
        uid = options.get("uid", os.geteuid())
        caches = self.json("cache", "list", "--user", uid, **options)["caches"]
        rows = [row for cache in caches for row in cache["tools"] if row["tool"] == tool]
        return (int(rows[0]["hits"]), int(rows[0]["misses"])) if rows else (0, 0)

    def metrics_address(self):
        return re.findall(r"metrics are at http://(\S+)/metrics", self.log())[-1]

    def scrape(self):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://{self.metrics_address()}/metrics", timeout=10) as response:
            return response.read().decode()

    def metric(self, name, **labels):
        """The sum of the series that have these labels, or None if there is none."""
        wanted = [f'{label}="{value}"' for label, value in labels.items()]
        values = [
            float(line.rpartition(" ")[2])
            for line in self.scrape().splitlines()
            if re.match(rf"{name}[{{ ]", line) and all(pair in line for pair in wanted)
        ]
        return sum(values) if values else None

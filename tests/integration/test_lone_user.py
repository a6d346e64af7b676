"""A user on a machine without a system daemon, who gets a private one."""

import json
import os
import subprocess

import pytest

from harness import ALICE, need, only_line, plain_environment, wait_for

pytestmark = pytest.mark.root

MOUNTS = """
cd "$1"
mkdir -m 1777 tmp var-tmp
mkdir -p etc/preheat site var-tmp/installation var-tmp/site
mount --bind "$2" var-tmp/installation
mount --bind site var-tmp/site
mount -t overlay -o lowerdir=etc:/etc none /etc
mount --bind site /etc/preheat
for place in /run /dev/shm /etc/systemd /lib/systemd/system /usr/local/lib/systemd; do
  if [ -d $place ]; then mount -t tmpfs -o mode=755 none $place; fi
done
mount --bind tmp /tmp
mount --rbind var-tmp /var/tmp
echo ready
exec sleep infinity
"""
PREHEAT = "/var/tmp/installation/bin/preheat"
RUN_DIR = f"/tmp/preheat-{ALICE}"


class Machine:
    """Has its own processes, /run, /tmp and /var/tmp. `site` is /etc/preheat and /var/tmp/site."""

    def __init__(self, holder, directory):
        self.holder, self.directory, self.site = holder, directory, directory / "site"

    def spawn(self, *words, uid=ALICE, **variables):
        spaces = f"/proc/{self.holder.pid}/ns"
        enter = [need("nsenter"), f"--mount={spaces}/mnt", f"--pid={spaces}/pid_for_children"]
        return subprocess.Popen(
            [*enter, f"--setuid={uid}", f"--setgid={uid}", *map(str, words)],
            env=plain_environment(SLURM_CONF=os.devnull) | variables,
            text=True,
            **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
        )

    def run(self, *words, status=0, **options):
        with self.spawn(*words, **options) as process:
            output = process.communicate(timeout=60)
        done = subprocess.CompletedProcess(words, process.returncode, *output)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def placement(self, **options):
        report = json.loads(self.run(PREHEAT, "status", "--json", **options).stdout)
        return report["nodes"][0]["cache"]

    def daemons(self):
        listing = self.run(need("ps"), "-eo", "pid,stat,comm").stdout.splitlines()
        return [row.split()[0] for row in listing if row.endswith(" preheatd") and "Z" not in row]

    def config(self, name, text):
        (self.site / name).write_text(text)
        return {"PREHEAT_CONFIG": f"/var/tmp/site/{name}"}


@pytest.fixture
def machine(workspace, installation):
    spaces = [need("unshare"), "--mount", "--pid", "--mount-proc", "--kill-child"]
    command = [*spaces, "sh", "-ec", MOUNTS, "sh", workspace, installation]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as holder:
        try:
            assert holder.stdout.readline() == b"ready\n"
            yield Machine(holder, workspace)
        finally:
            holder.kill()
            holder.stdout.read()


CACHE_OF_JOB = [PREHEAT, "run", "-q", "sh", "-c", 'realpath "$PREHEAT_CACHE_DIR"']


def test_status_and_the_cache_commands_start_the_private_daemon(machine):
    assert machine.placement()["path"] == f"{RUN_DIR}/cache"
    machine.run(PREHEAT, "run", "sh", "-c", "echo x > $CUPY_CACHE_DIR/a.cubin")
    for words, said in (["list"], " cupy "), (["clear"], "Cleared"):
        (daemon,) = machine.daemons()
        machine.run("sh", "-c", f"kill {daemon}")
        wait_for(lambda: not machine.daemons())
        assert said in machine.run(PREHEAT, "cache", *words).stdout


@pytest.mark.parametrize(
    ("uid", "script", "variables"),
    [
        (0, ":", {}),
        (ALICE, "mkdir /run/preheat", {}),
        (ALICE, "mkdir /etc/systemd/system; touch /etc/systemd/system/preheatd.service", {}),
        (ALICE, "mkdir /run/elsewhere", {"PREHEAT_RUN_DIR": "/run/elsewhere"}),
    ],
)
def test_they_do_not_hide_that_the_systems_daemon_is_down(machine, uid, script, variables):
    machine.run("sh", "-ec", script, uid=0)
    for words in ["status"], ["cache", "list"]:
        done = machine.run(PREHEAT, *words, uid=uid, status=3, **variables)
        assert "no preheatd is running at /run/" in only_line(done, 3)
    assert (machine.daemons(), os.listdir(machine.directory / "tmp")) == ([], [])


def test_other_storage_is_chosen_when_the_sites_is_not_writable(machine):
    machine.config("preheat.toml", 'local_dir = "/var/tmp/site"')
    directory = machine.run(*CACHE_OF_JOB).stdout
    cache = machine.placement()
    assert directory == f"{cache['directory']}/{ALICE}\n"
    (sites,) = (each for each in cache["candidates"] if each["directory"] == "/var/tmp/site")
    assert sites["reason"].startswith("named by local_dir, but unsuitable: not writable")


def test_a_changed_configuration_restarts_the_daemon_once_it_has_no_job(machine):
    first = machine.config("a.toml", 'local_dir = "/var/tmp/a"')
    second = machine.config("b.toml", 'local_dir = "/var/tmp/b"')
    with machine.spawn(PREHEAT, "run", "sh", "-c", "echo; read -r _", **first) as job:
        job.stdout.readline()
        daemons = machine.daemons()
        done = machine.run(*CACHE_OF_JOB, **second)
        assert done.stdout.startswith("/var/tmp/a/")
        assert "keeps its old settings while it has 1 running job" in done.stderr
        job.communicate("\n", timeout=60)
    assert machine.placement()["directory"].startswith("/var/tmp/a/")
    assert machine.run(*CACHE_OF_JOB, **first).stderr == ""
    assert machine.daemons() == daemons

    ranks = [machine.spawn(*CACHE_OF_JOB, **second) for _ in range(3)]
    outputs = {rank.communicate(timeout=60) for rank in ranks}
    assert outputs == {(f"/var/tmp/b/preheat-cache-{ALICE}/{ALICE}\n", "")}
    machine.config("b.toml", 'local_dir = "/var/tmp/c"')
    assert machine.placement(**second)["directory"].startswith("/var/tmp/c/")
    machine.config("b.toml", "local_dri = 1")
    done = machine.run(PREHEAT, "status", status=3, **second)
    assert 'b.toml:1: unknown key "local_dri"' in only_line(done, 3)

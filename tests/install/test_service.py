"""preheatd.service, under a real systemd."""

import os
import re
import subprocess

import pytest

from harness import ALICE, BUILD, NOTES_TOOL, counts, wait_for
from systemd_machine import Machine

pytestmark = pytest.mark.root
CONFIG = "/etc/preheat/preheat.toml"


def job(machine, command):
    """Alice's record of a job."""
    said = machine.run(f"preheat run -- {command}", user="alice").stderr
    found = re.search(r"job (run-\w+):", said)
    assert found, said
    return machine.json(f"preheat job {found[1]}", user="alice")["nodes"][0]


def test_the_main_job_runs_from_the_sandbox(machine, opencl):
    assert (machine.unit("SubState"), machine.unit("UnitFileState")) == ("running", "enabled")
    workload = machine.share("workload", opencl.read_bytes())
    cold, warm = (counts(job(machine, workload), "pocl") for _ in range(2))
    assert cold[0] == 0 < cold[1]
    assert warm == (cold[1], 0)
    result = machine.json("preheat bench reduce --ranks 2 --elements 1e5")
    assert (result["verified"], result["ranks"]) == (True, 2)

    candidates = machine.json("preheat status")["nodes"][0]["cache"]["candidates"]
    (disk,) = [each for each in candidates if each["directory"] == "/scratch"]
    assert disk["write_bytes_per_second"] > 0

    # The restart returns only once the daemon answers.
    machine.run("systemctl restart preheatd; preheat status")
    machine.run("systemctl stop preheatd")
    assert machine.unit("Result") == "success"
    assert machine.output(f"ls /run/preheat/cache/{ALICE}/*/pocl", user="alice")


def test_a_reload_applies_a_good_file_and_refuses_a_bad_one(machine):
    pid = machine.unit("MainPID")
    machine.write(CONFIG, f'shared_store = "{{home}}/store"\n{NOTES_TOOL}')
    machine.run("systemctl reload preheatd")
    wait_for(lambda: machine.output("journalctl -u preheatd").count("is ready") == 2)

    # A home that is mounted after the daemon's start, as an automounter's is.
    machine.run(f"mount -t tmpfs -o uid={ALICE},gid={ALICE},mode=700 none /home/alice")
    job(machine, "sh -c 'echo x > $NOTES/a'")
    machine.run("preheat cache sync; ls ~/store/*.pack", user="alice")

    machine.write(CONFIG, "shared_stor = 1\n")
    machine.run("systemctl reload preheatd", status=1)
    wait_for(lambda: f"{CONFIG}:1: unknown key" in machine.output("journalctl -u preheatd"))
    assert counts(job(machine, "sh -c 'cat $NOTES/a'"), "notes") == (1, 0)
    assert (machine.unit("MainPID"), machine.unit("SubState")) == (pid, "running")


@pytest.mark.long
def test_the_watchdog_restarts_a_frozen_daemon_and_leaves_a_live_one(machine):
    machine.write("/etc/systemd/system/preheatd.service.d/quick.conf", "[Service]\nWatchdogSec=5s")
    machine.run("systemctl daemon-reload; systemctl restart preheatd; systemctl reload preheatd")
    machine.run("sleep 12")
    assert machine.unit("NRestarts") == "0"
    machine.run(f"kill -STOP {machine.unit('MainPID')}")
    wait_for(lambda: (machine.unit("NRestarts"), machine.unit("SubState")) == ("1", "running"), 90)
    assert "Watchdog timeout" in machine.output("journalctl -u preheatd")
    machine.run("preheat status")


def test_the_sandbox_lets_gpus_through_and_keeps_the_system_out(machine):
    attempts = {
        "gpu": "mknod /dev/gpu c 60 0",
        "disk": "mknod /dev/disk b 60 0",
        "etc": "touch /etc/new",
        "usr": "touch /usr/bin/new",
        "mount": "mount -t tmpfs none /srv",
        "tmp": "touch /tmp/new /var/tmp/new /dev/shm/new /var/cache/new",
    }
    script = [f"{attempt} && echo {name} >>/run/allowed" for name, attempt in attempts.items()]
    # Major 60 is for local use and has no driver: past the policy, opening it finds no device.
    script.append("cat /dev/gpu 2>/run/opening; true")
    probe = machine.share("probe", "\n".join(script))
    machine.write(
        "/etc/systemd/system/preheatd.service.d/probe.conf",
        f"[Service]\nExecStartPre=/bin/sh {probe}\n",
    )
    machine.run("systemctl daemon-reload; systemctl restart preheatd")
    assert machine.output("cat /run/allowed").split() == ["gpu", "tmp"]
    assert "No such device or address" in machine.output("cat /run/opening")
    machine.run("ls /tmp/new /var/tmp/new /dev/shm/new /var/cache/new")
    machine.run("systemd-analyze security --offline=yes --threshold=40 preheatd.service")
    verified = machine.run(
        "systemd-analyze verify preheatd.service preheatd-kmsg.socket preheat-sweep.timer"
    )
    assert "preheat" not in verified.stdout + verified.stderr


def test_the_kernels_log_is_handed_in_and_stays_hidden(machine):
    def metrics():
        fetch = (
            "import urllib.request as u; print(u.urlopen('http://127.0.0.1:9748/metrics').read())"
        )
        return machine.output(f'python3 -c "{fetch}"')

    assert "preheat_kernel_log_readable 0" in metrics()
    # A terminal stands in for the device, since systemd takes only what it can poll.
    terminal = """if True:
        import os, subprocess, tty
        ours, theirs = os.openpty()
        tty.setraw(theirs)
        subprocess.run(["mount", "--bind", os.ttyname(theirs), "/dev/kmsg"], check=True)
        os.mkfifo("/run/log-one")
        for number in range(100):
            open("/run/log-one").read()
            os.write(ours, b"4,%d,1,-;NVRM: Xid (PCI:0000:10:00): 31, Ch 8\\n" % number)
    """
    machine.run("touch /dev/kmsg; mount --mkdir -t devpts none /dev/pts; ln -sf pts/ptmx /dev/ptmx")
    machine.run(f"setsid python3 {machine.share('terminal', terminal)} >/run/terminal 2>&1 &")
    wait_for(lambda: machine.run("test -e /run/log-one", status=None).returncode == 0)
    for count in 1, 2:
        machine.run("systemctl restart preheatd")
        assert "preheat_kernel_log_readable 1" in metrics()
        machine.run("echo >/run/log-one")
        wait_for(lambda count=count: f'xid="31"}} {count}' in metrics())
    peek = f"nsenter --mount --target {machine.unit('MainPID')} sh -c '! test -t 0 </dev/kmsg'"
    machine.run(f"test -t 0 </dev/kmsg; {peek}")
    machine.run("systemctl stop preheatd; sleep 1")
    states = machine.run("systemctl is-active preheatd preheatd-kmsg.socket", status=None).stdout
    assert states.split() == ["inactive", "inactive"]


def test_a_prefix_serves_a_diskless_node(workspace):
    with Machine(workspace) as machine:
        install = ["cmake", "--install", BUILD, "--prefix", "/usr/local/pre heat"]
        subprocess.run(install, env=os.environ | {"DESTDIR": str(machine.files)}, check=True)
        settings = 'local_dir = "/var/cache/jit"\nstate_dir = "/run/preheat/state"\n'
        machine.write(CONFIG, settings + NOTES_TOOL)
        machine.run("""
            mv /mnt/usr/local/* /usr/local
            ln -s '/usr/local/pre heat/bin/preheat' /usr/local/bin
            mount --mkdir -t tmpfs -o size=64M,mode=755,exec tmpfs /var/cache/jit
            mount --bind -o ro /var/lib /var/lib
            systemctl enable --now '/usr/local/pre heat/lib/systemd/system/preheatd.service'
        """)
        job(machine, "sh -c 'echo x > $NOTES/a'")
        machine.run("systemctl restart preheatd")
        assert counts(job(machine, "sh -c 'cat $NOTES/a'"), "notes") == (1, 0)
        assert machine.output("readlink /run/preheat/cache") == "/var/cache/jit/preheat-cache"

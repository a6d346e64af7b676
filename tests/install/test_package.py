"""The .deb: what it pulls in, its life under a running Slurm job, and its rollout."""

import re
import subprocess
from pathlib import Path

import pytest

from harness import ALICE, BUILD, NOTES_TOOL, counts, need, wait_for
from install.operations import roll_out, running_job, start_slurm
from systemd_machine import Machine

GPU_RUNTIME = re.compile("amdhip|hsa-runtime|hsakmt|comgr|rocm|cuda|nvidia")

NEXT_RELEASE = """
dpkg-deb --raw-extract /mnt/preheat.deb /tmp/next
sed -i 's/^Version: .*/&.1/' /tmp/next/DEBIAN/control
for hook in prolog epilog; do echo '# next' >>/tmp/next/usr/share/preheat/slurm/$hook; done
echo '# next' >>/tmp/next/etc/preheat/preheat.toml
dpkg-deb -Znone --build /tmp/next /tmp/next.deb
"""


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_it_has_the_back_ends_and_pulls_in_no_gpu_runtime(package):
    listing = output("dpkg-deb", "--contents", package).splitlines()
    assert {line.split()[1] for line in listing} == {"root/root"}
    assert {line.split()[0] for line in listing} == {
        *("drwxr-xr-x", "-rwxr-xr-x", "-rw-r--r--", "lrwxrwxrwx")
    }
    for module in BUILD.glob("lib/preheat/*.so"):
        assert any(line.endswith(f"./usr/lib/preheat/{module.name}") for line in listing)
    cache = (BUILD / "CMakeCache.txt").read_text()
    depends = output("dpkg-deb", "--field", package, "Depends")
    assert "libgrpc" in depends
    uses_debians_mpi = re.search("^MPI_mpi_LIBRARY.*=/usr/lib/", cache, re.M) is not None
    assert ("openmpi-bin" in depends, "libopenmpi" in depends) == (uses_debians_mpi,) * 2
    assert not GPU_RUNTIME.search(depends + output("dpkg-deb", "--field", package, "Recommends"))


@pytest.mark.root
def test_a_job_runs_through_an_upgrade_a_removal_and_a_purge(machine):
    machine.write("/etc/preheat/preheat.toml", NOTES_TOOL)
    machine.run("echo '# mine' >>/etc/preheat/slurm/prolog; systemctl restart preheatd")
    machine.run("preheat bench reduce --ranks 1 --elements 1e5")
    history, pid = machine.json("preheat history")["results"], machine.unit("MainPID")
    start_slurm(machine)
    assert "no fault found" in machine.output("preheat doctor")
    with running_job(machine) as step:
        assert step("a") == ["a"]

        machine.run(NEXT_RELEASE)
        assert (
            "keeping /etc/preheat/slurm/prolog"
            in machine.run("dpkg --force-confold -i /tmp/next.deb").stderr
        )
        assert machine.unit("MainPID") not in (pid, "0")
        assert machine.output("cat /etc/preheat/preheat.toml") == NOTES_TOOL.strip()
        assert machine.output("cd /etc/preheat/slurm; tail -qn1 prolog epilog") == "# mine\n# next"
        assert machine.json("preheat history")["results"] == history != []
        assert machine.json("preheat status")["nodes"][0]["running_jobs"] == 1
        assert step("b") == ["a", "b"]

        machine.run("dpkg --remove preheat; ! pgrep preheat")
        machine.run("ls /etc/preheat/preheat.toml /var/lib/preheat/preheat.db")
        assert step("c") == ["a", "b", "c"]

        assert "preheat-cache and /run/preheat stay" in machine.output("dpkg --purge preheat")
        left = machine.output("find /etc/preheat/* /etc/systemd /var/lib/preheat* -maxdepth 2 || :")
        assert not re.search("preheat.toml|preheatd.service|/var/lib", left)
        assert step("d") == ["a", "b", "c", "d"]

    assert machine.output("cd; srun printenv NOTES", user="alice", status=1) == ""
    wait_for(lambda: machine.output("sinfo -h -o %t") == "idle", 60)
    machine.run("dpkg -i /mnt/preheat.deb; preheat status")


@pytest.mark.long
@pytest.mark.root
def test_an_upgrade_respects_a_disabled_unit_and_spares_a_daemon_with_a_bad_file(machine):
    machine.run(NEXT_RELEASE)
    pid = machine.unit("MainPID")
    machine.write("/etc/preheat/preheat.toml", "mistake = 1\n")
    assert "fix the configuration" in machine.run("dpkg --force-confold -i /tmp/next.deb").stderr
    assert machine.unit("MainPID") == pid
    machine.write("/etc/preheat/preheat.toml", "")
    machine.run("systemctl disable --now preheatd; dpkg --force-confold -i /tmp/next.deb")
    assert (machine.unit("SubState"), machine.unit("UnitFileState")) == ("dead", "disabled")


@pytest.mark.long
@pytest.mark.root
def test_an_image_with_only_its_dependencies_boots_and_serves(workspace, package):
    image = workspace / "image"
    sources = [*Path("/etc/apt").glob("sources.list"), *Path("/etc/apt").glob("*.d/*.sources")]
    install = f"chroot $1 apt-get install -y /{package.name}"
    hooks = [f'copy-in "{package}" /', f"{install} -s --install-recommends >$1/plan", install]
    command = [
        need("mmdebstrap"),
        "--variant=apt",
        "--include=systemd",
        "--dpkgopt=force-unsafe-io",
    ]
    command += [f"--customize-hook={hook}" for hook in hooks]
    subprocess.run([*command, "", image, *sources], check=True)
    planned = re.findall(r"^Inst (\S+)", (image / "plan").read_text(), re.M)
    assert "openmpi-bin" in planned
    assert not GPU_RUNTIME.search(" ".join(planned))

    # The unit is enabled, though the machine starts only what a test asks for.
    assert (image / "etc/systemd/system/multi-user.target.wants/preheatd.service").is_symlink()
    with Machine(workspace, lower=image) as machine:
        machine.write("/etc/preheat/preheat.toml", f'local_dir = "/var/tmp"\n{NOTES_TOOL}')
        machine.run("systemctl start preheatd")
        machine.run("preheat run -- sh -c 'echo x > $NOTES/a'", user="alice")
        name = machine.output(
            "preheat run -- sh -c 'cat $NOTES/a; echo $PREHEAT_JOB_ID'", user="alice"
        )
        record = machine.json(f"preheat job {name.split()[1]}")["nodes"][0]
        assert (record["uid"], counts(record, "notes")) == (ALICE, (1, 0))
        assert machine.json("preheat bench stencil --ranks 2 --size 256x256 --steps 2")["verified"]


@pytest.mark.root
def test_the_ansible_role_installs_and_configures_once(bare_machine):
    config = 'metrics_listen = "{{ inventory_hostname }}:9800"\n'
    assert roll_out(bare_machine, config) > 0
    assert bare_machine.json("preheat status")["nodes"][0]["metrics_address"].endswith(":9800")
    assert roll_out(bare_machine, config) == 0


@pytest.mark.long
@pytest.mark.root
def test_the_ansible_role_upgrades_and_refuses_a_bad_file(machine):
    machine.write("/etc/preheat/preheat.toml", "# the site's")
    machine.run(NEXT_RELEASE)
    roll_out(machine, "mistake = 1\n", package="/tmp/next.deb", status=2)
    assert machine.output("tail -n1 /etc/preheat/slurm/epilog") == "# next"
    assert machine.output("cat /etc/preheat/preheat.toml") == "# the site's"
    machine.run("preheat status")

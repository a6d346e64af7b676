"""The RPM and the tarball of deploy/make-packages, on the oldest system that tests/run-platforms has."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from harness import NOTES_TOOL, REPOSITORY, code_blocks, counts, from_run_platforms, need
from install.operations import roll_out, running_job, start_slurm
from systemd_machine import Machine

pytestmark = pytest.mark.root

GLIBC = re.compile(r"ld-linux.*|lib(c|dl|m|pthread|resolv|rt|util)\.so\.\d")

# On Debian, rpm knows of no package. This one stands for a RHEL 8 system's own.
BASE_SYSTEM = """
Name: base-system
Version: 8
Release: 1
Summary: What the system has
License: None
Provides: glibc = 2.28, coreutils, diffutils, systemd, /bin/sh
Provides: system-release, system-release(releasever) = 8
%description
%files
"""


def packaged(pattern):
    (file,) = from_run_platforms("PREHEAT_PACKAGES").glob(pattern)
    return file


def readelf(option, file):
    return subprocess.check_output(["readelf", "--wide", option, file], text=True)


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tarball")
    subprocess.run(["tar", "-xf", packaged("*.tar.gz"), "-C", directory], check=True)
    return directory / "preheat"


@pytest.fixture
def oldest(workspace):
    with Machine(workspace, lower=from_run_platforms("PREHEAT_OLDEST_ROOT")) as machine:
        machine.run("install -d -o alice -g alice /home/alice")
        yield machine


def prepare_rpm(machine):
    machine.share("preheat.rpm", packaged("*.rpm").read_bytes())
    spec = machine.share("base.spec", BASE_SYSTEM)
    machine.run(f"rpmbuild --quiet -bb {spec}; rpm -i /root/rpmbuild/RPMS/*/*.rpm")


def test_it_needs_only_glibc_2_28_and_for_ranks_mpi(unpacked):
    bundled = list(unpacked.glob("lib/preheat/bundled/*.so*"))
    needed, versions = set(), set()
    for file in [*unpacked.glob("bin/*"), *unpacked.glob("lib/preheat/*.so"), *bundled]:
        dynamic = readelf("--dynamic", file)
        needed |= {(name, file.name) for name in re.findall(r"NEEDED.*\[(.*)\]", dynamic)}
        versions |= set(re.findall(r"Name: GLIBC_2\.(\d+)", readelf("--version-info", file)))
        assert str(Path.home()) not in dynamic
        assert str(REPOSITORY) not in dynamic
    names = {file.name for file in bundled}
    foreign = {each for each in needed if each[0] not in names and not GLIBC.fullmatch(each[0])}
    assert foreign == {("libmpi.so.40", "mpi.so")}
    assert max(map(int, versions)) <= 28
    assert "INTERP" not in readelf("--program-headers", unpacked / "bin/preheat-task-prolog")


def test_no_library_looks_for_files_where_it_was_built(unpacked):
    for file in unpacked.glob("lib/preheat/bundled/*.so*"):
        assert b"/preheat/portable/" not in file.read_bytes(), file.name


def test_mpi_and_nccl_get_the_systems_openssl_and_munge(unpacked):
    assert "/bundled/preheat-bench]" in readelf("--dynamic", unpacked / "bin/preheat-bench")
    names = {file.name.split(".")[0] for file in unpacked.glob("lib/preheat/bundled/*-bench/*")}
    assert "libprotobuf" in names
    assert not names & {"libcrypto", "libssl", "libmunge"}


def test_the_programs_run_on_glibc_2_28_itself(unpacked):
    glibc = from_run_platforms("PREHEAT_SYSROOT") / "lib64"

    def run(program, *words):
        command = [
            glibc / "ld-2.28.so",
            "--library-path",
            glibc,
            unpacked / "bin" / program,
            *words,
        ]
        return subprocess.check_output(command, env={"LD_BIND_NOW": "1"}, text=True)

    assert run("preheat", "--version").split()[-1] == run("preheatd", "--version").split()[-1]
    result = json.loads(run("preheat-bench", "reduce", "--elements=999", "--backend=cpu", "--json"))
    assert result["verified"]


def test_the_rpm_serves_a_slurm_job_and_can_be_replaced_and_removed_under_it(oldest):
    prepare_rpm(oldest)
    oldest.run("rpm -i /mnt/preheat.rpm; rpm --verify preheat; preheat status")
    assert oldest.unit("UnitFileState") == "enabled"
    assert (oldest.unit("DevicePolicy"), oldest.unit("DeviceAllow")) == ("auto", "")
    config = f'{NOTES_TOOL}\n[fleet]\nlisten = "10.213.1.1:9747"\n'
    oldest.write("/etc/preheat/preheat.toml", config)
    start_slurm(oldest)
    oldest.run("systemctl restart preheatd")
    assert oldest.json("preheat status -w node")["nodes"][0]["name"] == "node", "through munged"

    program = (REPOSITORY / "tests/programs/numba_functions.py").read_text()
    job = f"cd; srun sh -c 'python3 {oldest.share('numba_job.py', program)}; echo $SLURM_JOB_ID'"
    ids = [oldest.output(job, user="alice").split()[-1] for _ in range(2)]
    cold, warm = (counts(oldest.json(f"preheat job {each}")["nodes"][0], "numba") for each in ids)
    assert cold[0] == 0
    assert warm == (cold[1], 0) != (0, 0)
    assert oldest.json("preheat bench stencil --ranks 2 --size 256x256 --steps 2")["ranks"] == 2

    with running_job(oldest) as step:
        assert step("a") == ["a"]
        pid = oldest.unit("MainPID")
        oldest.run("rpm -U --replacepkgs /mnt/preheat.rpm")
        assert oldest.unit("MainPID") not in (pid, "0")
        assert oldest.output("cat /etc/preheat/preheat.toml") == config.strip()
        assert step("b") == ["a", "b"]
        oldest.run("rpm -e preheat; ! pgrep preheat; test ! -e /usr/lib/preheat")
        assert step("c") == ["a", "b", "c"]
    assert oldest.output("cd; srun printenv NOTES", user="alice", status=1) == ""


def test_the_tarball_gives_caches_and_checks_without_mpi(oldest):
    oldest.share("preheat.tar.gz", packaged("*.tar.gz").read_bytes())
    oldest.run("rm /usr/bin/mpirun /usr/lib/x86_64-linux-gnu/libmpi.so*")
    oldest.write("/etc/preheat/preheat.toml", NOTES_TOOL)
    _, install = code_blocks("install.md", "The packages", "sh")
    oldest.run(re.sub(r"preheat-\S+\.tar\.gz", "/mnt/preheat.tar.gz", install))
    assert "/opt/preheat/bin" in oldest.output("cat /opt/preheat/etc/preheat/slurm/prolog")

    # As in a job whose conda environment has another release of a library.
    oldest.run("mkdir /tmp/lib; echo broken >/tmp/lib/libstdc++.so.6")
    preheat = "LD_LIBRARY_PATH=/tmp/lib /opt/preheat/bin/preheat"
    oldest.run(f"{preheat} run -- sh -c 'echo x > $NOTES/a'", user="alice")
    assert oldest.output(f"{preheat} run -- sh -c 'cat $NOTES/a'", user="alice") == "x"
    assert oldest.json(f"{preheat} check")["outcome"] == "PASS"
    assert oldest.json(f"{preheat} bench reduce --elements 999")["verified"]
    assert "mpirun" in oldest.run(f"{preheat} bench reduce --ranks 2", status=3).stderr
    assert "absl::" not in oldest.output("journalctl -u preheatd"), "gRPC logs each call's end"

    _, remove = code_blocks("install.md", "Upgrade and removal", "sh")
    oldest.run(remove)
    assert oldest.output("pgrep preheat", status=1) == ""
    assert oldest.output("find /etc/systemd -name 'preheat*'") == ""


def test_the_ansible_role_installs_the_rpm_once(workspace):
    need("dnf")
    packaged("*.rpm")
    with Machine(workspace) as machine:
        prepare_rpm(machine)
        assert roll_out(machine, "", package="/mnt/preheat.rpm") > 0
        assert machine.unit("SubState") == "running"
        assert roll_out(machine, "", package="/mnt/preheat.rpm") == 0

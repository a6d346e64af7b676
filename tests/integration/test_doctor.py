"""The doctor on a machine without Slurm, with each fault made for real."""

import os
import shutil
import signal
import socket

import pytest

from diagnosis import Diagnosis
from fake_gpus import FakeGpus, nvml_text
from fleet_harness import Munged
from harness import ALICE, BOB, NOTES_TOOL, need, only_line
from network_store import NetworkStore

# Saves the launch in tests that are about something else.
NO_MPI = '[bench]\nmpirun = "/none/mpirun"\n'


def doctor(node, timeout="60s", **options):
    words = ["doctor", "--json", "--config", node.config_file, "--timeout", timeout]
    return Diagnosis(node.preheat(*words, status=None, **options))


@pytest.fixture
def sysfs(workspace):
    """Hides this machine's own GPUs."""
    (workspace / "sys").mkdir()
    return workspace / "sys"


def test_a_healthy_node_without_slurm_or_gpu_is_clean(make_node, sysfs):
    node = make_node(f'sysfs = "{sysfs}"', nvml="")
    found = doctor(node)
    assert (found.status, found.role) == (0, "WITHOUT_SLURM"), found
    assert found.topics("OK") == {"config", "daemon", "mpi", "storage"}
    assert "there is no GPU" in found.on("driver", "SKIPPED")
    assert node.json("history")["results"] == []


def test_a_dead_daemon_leaves_the_rest_to_be_seen(make_node, installation, workspace, sysfs):
    gpus = FakeGpus(workspace / "gpus", installation, 2)
    config = f'sysfs = "{sysfs}"\n'
    node = make_node(config, nvml=nvml_text(2), installation=gpus.directory)
    node.stop(signal.SIGKILL)
    found = doctor(node)
    assert found.topics("FAULT") == {"daemon"}, found
    assert "systemctl enable --now preheatd" in found.fault("daemon")
    assert f"{node.local_dir} has" in found.on("storage", "OK")
    assert "2 GPUs" in found.on("driver", "OK")
    assert (gpus.directory / "launches").read_text() == "\n\n", "a rank could see a GPU"


def test_what_is_frozen_is_a_fault_and_does_not_hang_the_doctor(make_node, workspace):
    with Munged(workspace / "munge") as munged:
        node = make_node(NO_MPI + munged.config(), nvml="")
        node.set_nvml("init hang")
        for process in node.process, munged.process:
            process.send_signal(signal.SIGSTOP)
        found = doctor(node, "3s")
    assert f"timed out (pid {node.process.pid})" in found.fault("daemon")
    assert "restart munge" in found.fault("munge")
    assert "NVML: timed out" in found.fault("driver")


def test_the_daemons_own_problems(make_node):
    node = make_node(NO_MPI)
    node.stop()
    (node.directory / "state/preheat.db").write_bytes(b"not a database" * 1000)
    said = doctor(node.start()).fault("daemon")
    assert f"may be missing -> delete {node.directory}/state/preheat.db.damaged" in said


def test_a_faulty_configuration_is_named_by_its_line(make_node):
    node = make_node("[cache]\r\nmax_sise = 1", start=False)
    assert 'preheat.toml:2: unknown key "max_sise"' in doctor(node).fault("config")
    assert "1h" in only_line(node.preheat("doctor", "--timeout", "0", status=2), 2)


@pytest.mark.root
def test_root_runs_nothing_that_a_users_configuration_names(make_node, workspace):
    trap = workspace / "mpirun"
    trap.write_text(f"#!/bin/sh\ntouch {workspace}/ran\n")
    trap.chmod(0o755)
    node = make_node(f'[bench]\nmpirun = "{trap}"', start=False, uid=ALICE)
    found = doctor(node, uid=0)
    assert f"belongs to uid {ALICE}" in found.fault("config")
    assert f"belongs to uid {ALICE}" in found.fault("daemon")
    assert not (workspace / "ran").exists()
    assert str(trap) in doctor(node).fault("mpi")


@pytest.mark.parametrize(
    ("script", "outcome", "words"),
    [
        ("echo no slots >&2; exit 1", "FAULT", "no slots"),
        ('shift 5; exec "$@"', "FAULT", "do not find each other"),  # As another MPI's would.
        ("exec sleep 600", "COULD_NOT_TELL", "did not finish in time"),
    ],
)
def test_a_broken_mpirun(make_node, workspace, script, outcome, words):
    (workspace / "mpirun").write_text(f"#!/bin/sh\n{script}\n")
    (workspace / "mpirun").chmod(0o755)
    node = make_node(f'[bench]\nmpirun = "{workspace}/mpirun"', start=False)
    assert words in doctor(node, "60s" if outcome == "FAULT" else "3s").on("mpi", outcome)


def test_mpirun_is_looked_for_where_the_daemon_looks(make_node):
    need("mpirun")
    node = make_node(start=False)
    node.environment["PATH"] = "/none"
    assert "mpirun is not in /none" in doctor(node.start()).fault("mpi")


def test_munge_and_the_listener(make_node, workspace):
    # Bound and never listening, it keeps the port ours until the daemon takes it.
    with Munged(workspace / "munge") as munged, socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        node = make_node(NO_MPI)
        node.config_file.write_text(NO_MPI + munged.config(f"127.0.0.1:{holder.getsockname()[1]}"))
        assert "connection refused" in doctor(node).fault("fleet")
        node.stop()
        assert {"munge", "fleet"} <= doctor(node.start()).topics("OK")
    assert str(munged.socket) in doctor(node).fault("munge")


def test_storage_that_is_full_or_out_of_jobs_reach(make_node):
    full = make_node(f'{NO_MPI}[cache]\nreserve = "1000T"')
    assert "less than the reserve" in doctor(full).fault("storage")
    full.stop()
    assert "less than the reserve" in doctor(full).fault("storage")
    node = make_node(NO_MPI)
    (node.run_dir / "cache").unlink()
    assert "does not lead there" in doctor(node).fault("storage")


def test_driver_faults(make_node, installation, workspace, sysfs):
    gpus = FakeGpus(workspace / "gpus", installation, 2)
    config = f'sysfs = "{sysfs}"\n{NO_MPI}[check]\nexpected_gpus = 2\n'
    node = make_node(config, nvml=nvml_text(1), installation=gpus.directory, start=False)
    assert "expected_gpus has 2 GPUs, and the driver lists 1" in doctor(node).fault("driver")
    node.set_nvml("init 18")
    assert "reload its kernel modules" in doctor(node).fault("driver")
    card = sysfs / "bus/pci/devices/0000:3b:00.0"
    card.mkdir(parents=True)
    (card / "vendor").write_text("0x10de\n")
    (card / "class").write_text("0x030200\n")
    node.set_nvml("")
    assert "0000:3b:00.0 has no driver" in doctor(node).fault("driver")
    node.set_nvml(nvml_text(2, gpu1="status=15"))
    (gpus.directory / "lib/preheat/cuda.so").unlink()
    said = doctor(node.start()).fault("driver")
    assert "GPU 1 does not respond: GPU is lost" in said
    assert "cuda.so is missing" in said


@pytest.mark.root
def test_the_store_as_root_and_as_a_user(make_node, store):
    node = make_node(f'shared_store = "{store}/{{uid}}"\n{NO_MPI}{NOTES_TOOL}')
    own = store / str(ALICE)
    assert "can be made" in doctor(node, uid=ALICE).on("store", "OK")
    store.chmod(0o755)
    assert "chmod 1777" in doctor(node).fault("store")
    assert "you cannot make" in doctor(node, uid=ALICE).fault("store")
    store.chmod(0o1777)
    own.mkdir(mode=0o700)
    os.chown(own, BOB, BOB)
    assert f"belongs to uid {BOB}" in doctor(node, uid=ALICE).fault("store")

    node.shell_job("echo x > $NOTES/a.txt", uid=ALICE)
    node.preheat("cache", "sync", uid=ALICE, status=3)
    assert f"the last try failed for 1 user; uid {ALICE}" in doctor(node).fault("store")
    assert "store" not in doctor(node, uid=BOB).topics("FAULT")
    os.chown(own, ALICE, ALICE)
    node.preheat("cache", "sync", uid=ALICE)
    packs = sorted(own.iterdir())
    assert "store" not in doctor(node, uid=ALICE).topics("FAULT")
    assert sorted(own.iterdir()) == packs
    own.chmod(0o770)
    assert f"chmod 700 {own}" in doctor(node, uid=ALICE).fault("store")
    shutil.rmtree(store)
    assert "mount the shared file system" in doctor(node).fault("store")


@pytest.mark.root
@pytest.mark.parametrize("holds_slurm_conf", [False, pytest.param(True, marks=pytest.mark.long)])
def test_a_network_file_system_that_hangs(make_node, installation, workspace, holds_slurm_conf):
    with NetworkStore(workspace / "nfs", installation) as nfs:
        config = f'shared_store = "{nfs.path}/s/{{uid}}"\nlocal_dir = "{nfs.path}/l"\n{NO_MPI}'
        node = make_node(config, start=False)
        assert "not local" in doctor(node).fault("storage")
        with nfs.hung():
            slurm_conf = f"{nfs.path}/slurm.conf" if holds_slurm_conf else os.devnull
            found = doctor(node, "3s", env={"SLURM_CONF": slurm_conf})
    assert "the shared store does not respond" in found.fault("store")
    assert "does not respond" in found.fault("storage")
    assert ("slurm" in found.topics("COULD_NOT_TELL")) == holds_slurm_conf

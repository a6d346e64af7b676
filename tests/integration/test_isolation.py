"""What one user cannot do to another's caches and jobs, or make root do."""

import os
import re
import stat
import subprocess
from pathlib import Path

import pytest

from harness import ALICE, BOB, NOTES_TOOL, REPOSITORY, as_user, slurm_job, wait_for
from load import answer_to, field

pytestmark = pytest.mark.root


@pytest.fixture
def node(make_node):
    return make_node(NOTES_TOOL)


def shell(script, uid=ALICE):
    done = subprocess.run(["sh", "-ec", script], capture_output=True, check=False, **as_user(uid))
    return done.returncode == 0


def snapshot(directory):
    return {
        path: (facts.st_uid, facts.st_mode, path.is_file() and path.read_bytes())
        for path in [directory, *directory.rglob("*")]
        for facts in [path.lstat()]
    }


def test_every_method_refuses_what_is_anothers_or_is_open_to_all(node):
    assert node.prolog_gets_caches(7, BOB)
    assert node.prolog_gets_caches(8, ALICE)
    with node.running_job("echo x > $NOTES/a", uid=BOB) as bobs:
        jobs = [field(1, bobs["id"].encode()), field(1, b"7")]
        caches = [field(1, field(1, BOB))]
        refused = {
            "Check": [b""],
            "SwitchFeatures": [b"", field(1, b"checks")],
            "ResetBaseline": [b""],
            "RunBenchmark": [b""],
            "GetJob": jobs,
            "ListJobs": [field(2, BOB)],
            "FinishJob": [*jobs, field(1, b"8")],  # Even her own: Slurm says when that is over.
            "StartSlurmJob": [field(1, field(1, b"7") + field(2, ALICE))],
            "CheckSlurmNode": [b""],
            "RecordDrain": [b""],
            "ListCaches": caches,
            "SyncCaches": caches,
            "PruneCaches": caches,
            "ClearCaches": caches,
            "ClearToolCache": [caches[0] + field(2, b"notes")],
        }
        about_the_caller = {"GetStatus", "ListHistory", "RecordShare", "StartJob"}
        schema = (REPOSITORY / "proto/preheat/v1/node_service.proto").read_text()
        assert set(re.findall(r"rpc (\w+)\(", schema)) == set(refused) | about_the_caller
        for method, requests in refused.items():
            for request in requests:
                assert answer_to(node, method, request).startswith("PERMISSION_DENIED"), method
        assert node.status()["running_jobs"] == 3
    node.preheat("hook", "epilog", env=slurm_job(7, BOB))

    everybody = field(1, field(2, 1))
    assert answer_to(node, "PruneCaches", everybody + b"\x11" + bytes(8)) == "OK"  # Of age 0.
    assert answer_to(node, "ClearCaches", everybody) == "OK"
    assert (node.cache("notes", BOB) / "a").exists()


def test_a_user_can_write_nothing_but_their_own_caches(node):
    assert node.prolog_gets_caches(7, BOB)
    node.preheat("check", status=None)
    node.preheat("disable", "drain")
    for uid in ALICE, BOB:
        node.shell_job("echo x > $NOTES/a", uid=uid)

    def reachable(permission):
        command = ["find", node.run_dir, node.local_dir, node.directory / "state", permission]
        done = subprocess.run(command, capture_output=True, check=False, cwd="/", **as_user(ALICE))
        own = node.local_dir / "preheat-cache" / str(ALICE)
        paths = map(Path, done.stdout.decode().splitlines())
        return [path for path in paths if not path.is_relative_to(own)]

    assert reachable("-writable") == [node.run_dir / "preheat.sock"]
    # Whoever can open a lock's file can hold it.
    files = {path.name for path in reachable("-readable") if not path.is_dir()}
    assert files == {"preheat.sock", "7.offer", ".restored", "drain"}


def test_links_in_a_users_caches_lead_nobody_anywhere(make_node, workspace):
    node = make_node(f'[cache]\nmax_size_per_user = "1M"\n{NOTES_TOOL}')
    roots = workspace / "roots"
    roots.mkdir()
    (roots / "a").write_text("root's")
    node.shell_job("echo x > $NOTES/a", uid=BOB)
    node.shell_job("true", uid=ALICE)
    bobs, notes = node.cache("notes", BOB), node.cache("notes", ALICE)
    node.stop()
    before = snapshot(roots), snapshot(bobs)
    assert shell(f"""
        cd {notes}/..; rm -r notes cupy pocl ../.preheat
        ln -s {roots} notes; ln -s {bobs} cupy; ln -s {roots} job-7; ln -s {roots} ../.preheat
        mkdir pocl; ln -s {roots}/a {bobs} pocl; head -c 2M /dev/zero > pocl/large""")
    node.start()
    for words in ["hook", "prolog"], ["hook", "epilog"]:
        node.preheat(*words, env=slurm_job(7))
    node.preheat("cache", "prune", "--user", ALICE, "--unused-for", "1ms", status=None)
    node.preheat("cache", "clear", "--user", ALICE, status=None)
    assert not (notes.parent / "pocl/large").exists()
    assert (snapshot(roots), snapshot(bobs)) == before


@pytest.mark.parametrize("trap", ["mkdir -m 777 {name}", "ln -s {target} {name}"])
@pytest.mark.parametrize("when", ["at the start", "later", "between two daemons"])
def test_a_caches_directory_that_a_user_made_is_not_used(make_node, workspace, trap, when):
    node = make_node(NOTES_TOOL, start=False)
    node.local_dir.mkdir()
    node.local_dir.chmod(0o1777)
    target, name = workspace / "target", node.local_dir / "preheat-cache"
    target.mkdir()
    if when != "at the start":
        node.start()
    if when == "between two daemons":
        node.stop()

    def plant():
        shell(f"rm -rf {name}", 0)  # As a cleaner of /var/tmp would.
        return shell(trap.format(name=name, target=target)) and name.lstat().st_uid == ALICE

    wait_for(plant)
    if not node.process:
        node.start()
    assert f"belongs to uid {ALICE}" in node.preheat("run", "true", uid=BOB).stderr
    wait_for(lambda: not (node.run_dir / "cache").is_symlink())
    assert os.listdir(name) == []


@pytest.mark.parametrize("flag", ["--run-dir", "--state-dir"])
def test_the_daemon_does_not_start_behind_a_users_link(make_node, workspace, flag):
    public, target = workspace / "public", workspace / "target"
    for directory, mode in (public, 0o777 | stat.S_ISVTX), (target, 0o755):
        directory.mkdir()
        directory.chmod(mode)
    assert shell(f"ln -s {target} {public}/ours")
    command = make_node(start=False, flags=[flag, public / "ours"]).daemon_command()
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert (done.returncode, os.listdir(target)) == (2, [])
    assert f"belongs to uid {ALICE}" in done.stderr

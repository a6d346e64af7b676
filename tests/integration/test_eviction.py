"""Limits on the local caches, and where they are placed."""

import re
import signal
import subprocess
import time

import pytest

from harness import ALICE, BOB, NOTES_TOOL, causes, wait_for
from network_store import NetworkStore


def write(node, name, size="300K", **options):
    return node.shell_job(f"head -c {size} /dev/zero > $NOTES/{name}", **options)


def held(node, uid=None):
    return sorted(path.name for path in node.cache("notes", uid).iterdir())


def test_the_least_recently_used_goes_first(make_node):
    node = make_node(f'[cache]\nmax_size_per_user = "1M"\n{NOTES_TOOL}')
    for name in "abc":
        write(node, name)
    node.shell_job("cat $NOTES/a > /dev/null")
    node.stop()
    write(node.start(), "d")
    wait_for(lambda: held(node) == ["a", "c", "d"])
    wait_for(lambda: node.metric("preheat_jit_cache_evictions_total", tool="notes") == 1)
    assert causes(write(node, "b"), "notes") == ["EVICTED"]


def test_whole_entries_go_when_there_are_too_many_files(make_node):
    node = make_node("[cache]\nmax_files_per_user = 24")
    for name in "abcd":
        node.shell_job(f"cd $TRITON_CACHE_DIR; mkdir {name}; cd {name}; touch 1 2 3 4 5")
    node.shell_job("true")
    entries = {entry.name: len(list(entry.iterdir())) for entry in node.cache("triton").iterdir()}
    assert entries == {"b": 5, "c": 5, "d": 5}


def test_a_replaced_drivers_cache_goes_before_older_entries(make_node):
    node = make_node(f'[cache]\nmax_size_per_user = "1M"\n{NOTES_TOOL}', nvml="gpu GPU-a")
    write(node, "oldest")
    node.shell_job("mkdir -p $CUDA_CACHE_PATH/a/b; head -c 500K /dev/zero > $CUDA_CACHE_PATH/a/b/c")
    node.set_nvml("driver 590.1\ngpu GPU-a")
    node.status()
    write(node, "newest")
    wait_for(lambda: not list(node.local_dir.rglob("cuda-580*")))
    assert held(node) == ["newest", "oldest"]


def test_a_user_who_is_never_idle_does_not_grow_without_bound(make_node):
    node = make_node(f'[cache]\nmax_size_per_user = "1M"\n{NOTES_TOOL}')
    with node.running_job():
        for name in "abcd":
            write(node, name)
        refused = node.preheat("run", "--", "sh", "-c", "echo ran $NOTES")
        assert (refused.stdout, "over their limit" in refused.stderr) == ("ran\n", True)
        assert node.json("cache", "prune", "--unused-for", "0s")["busy_uids"] != []
        assert held(node) == ["a", "b", "c", "d"], "nothing recent goes under a running job"
        assert re.search("new jobs run unmanaged: .* over the limit of 1.00 MiB", node.problems())
    assert write(node, "e", "1K")["unmanaged_reason"] == ""
    assert len(held(node)) == 4


def test_under_a_running_job_what_nobody_uses_makes_room(make_node):
    limits = '[cache]\nmax_size_per_user = "2M"\nevict_unused_after = "1s"'
    node = make_node(f"{limits}\n{NOTES_TOOL}")
    numba = "cd $NUMBA_CACHE_DIR; touch f.nbi f.1.nbc"
    node.shell_job(f"{numba}; cd $NOTES; cp $(command -v sleep) mapped; echo x > open")
    with (
        node.running_job("exec 3< $NOTES/open"),
        subprocess.Popen([node.cache("notes") / "mapped", "600"]) as mapped,
    ):
        try:
            write(node, "unused", "1M")
            time.sleep(1.1)
            write(node, "new", "1M")
            assert write(node, "last", "1K")["unmanaged_reason"] == ""
            assert {"mapped", "open"} < set(held(node))
            assert "unused" not in held(node)
            assert len(list(node.cache("numba").iterdir())) == 2, "it cannot go in one step"
        finally:
            mapped.kill()


@pytest.mark.root
def test_a_busy_user_does_not_crowd_another_out(make_node):
    node = make_node(f'[cache]\nmax_size = "2M"\n{NOTES_TOOL}')
    for name in "abcd":
        write(node, name, uid=ALICE)
    with node.running_job(uid=BOB):
        write(node, "big", "2M", uid=BOB)
        wait_for(lambda: held(node, ALICE) == ["b", "c", "d"])
        assert "over their limit" in node.preheat("run", "true", uid=BOB).stderr
        assert f"uid {BOB}: new jobs run unmanaged" in node.preheat("status", uid=BOB).stdout
        assert str(BOB) not in node.preheat("status", uid=ALICE).stdout
        assert write(node, "small", "1K", uid=ALICE)["unmanaged_reason"] == ""
    wait_for(lambda: held(node, BOB) == [])
    assert held(node, ALICE) == ["b", "c", "d", "small"]


def test_prune_and_clear(make_node):
    node = make_node(NOTES_TOOL)
    write(node, "a")
    assert node.json("cache", "prune")["freed"]["bytes"] == "0"
    assert node.json("cache", "prune", "--unused-for", "0s")["freed"]["bytes"] == str(300 << 10)
    with node.running_job("echo x > $NOTES/b", "cat $NOTES/b"):
        assert node.json("cache", "clear")["deferred"]
    wait_for(lambda: held(node) == [])


def test_a_dead_processes_lock_goes_between_jobs(node):
    opted_in = {"PREHEAT_WITH": "torch_extensions"}
    node.shell_job("cd $TORCH_EXTENSIONS_DIR; mkdir op; touch op/lock op/main.cpp", env=opted_in)
    assert node.shell_job("ls $TORCH_EXTENSIONS_DIR/op", env=opted_in)["stdout"] == "main.cpp\n"


@pytest.mark.root
def test_below_the_reserve_jobs_run_unmanaged(make_node):
    node = make_node(f'[cache]\nreserve = "4M"\n{NOTES_TOOL}', start=False)
    node.local_dir.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "small", node.local_dir], check=True)
    try:
        write(node.start(), "a")
        (node.local_dir / "somebody-elses").write_bytes(bytes(5 << 20))
        assert "less than the reserve" in node.preheat("run", "true").stderr
        assert node.metric("preheat_storage_available") == 0
        wait_for(lambda: held(node) == [])
        (node.local_dir / "somebody-elses").unlink()
        assert write(node, "a")["unmanaged_reason"] == ""
    finally:
        node.stop()
        subprocess.run(["umount", "--lazy", node.local_dir], check=True)


@pytest.mark.root
def test_the_choice_among_real_mounts_is_explained_and_kept(make_node, workspace, installation):
    """In a mount namespace, with disks on loop devices and a dead network mount under /mnt."""
    for name in "good", "late", "noexec", "full":
        subprocess.run(["mkfs.ext4", "-q", workspace / f"{name}.img", "32M"], check=True)
    node = make_node(start=False)
    node.local_dir = None
    plain_command = node.daemon_command()

    def start(extra=""):
        script = f"""
            mount -t tmpfs -o ro none /var/cache; mount -t tmpfs -o noexec none /tmp
            mount -t tmpfs none /dev/shm; mount -t tmpfs none /mnt; cd /mnt
            mkdir good late noexec full dead; mount --bind {network.path} dead
            mount --bind {workspace} {workspace}; mount --bind {installation} {installation}
            mount --rbind /var/tmp /var/tmp; mount -o remount,bind,noexec /var/tmp
            mount {workspace}/good.img good; mount -o noexec {workspace}/noexec.img noexec
            mount {workspace}/full.img full; fallocate -l 22M full/filler
            {extra}
            cd /; exec "$@"
        """
        node.daemon_command = lambda: ["unshare", "-m", "sh", "-ec", script, "sh", *plain_command]
        return {row["directory"]: row for row in node.start().status()["cache"]["candidates"]}

    with NetworkStore(workspace / "net", installation) as network:
        candidates = start(f"kill -STOP {network.server.pid}")
        ours = {
            name: row
            for name, row in candidates.items()
            if name.startswith(("/mnt", "/dev", "/var"))
        }
        assert [name for name, row in ours.items() if row["suitable"]] == ["/mnt/good", "/dev/shm"]
        assert "last resort" in ours["/dev/shm"]["reason"]
        assert "noexec" in ours["/mnt/noexec"]["reason"]
        assert "nearly full" in ours["/mnt/full"]["reason"]
        assert "network" in ours["/mnt/dead"]["reason"]
        assert ours["/var/cache"]["reason"] == "read-only"
        node.stop()
        network.server.send_signal(signal.SIGCONT)
        again = start(f"mount {workspace}/late.img late")
        assert [row["chosen"] for row in again.values()] == [
            name in candidates and candidates[name]["chosen"] for name in again
        ]
        assert "holds the caches already" in again["/mnt/late"]["reason"]
        node.stop()


def test_status_names_the_entries_that_cannot_be_restored(make_peer):
    lockstep = (
        '[tools.steps]\ndirectories = { STEPS = "" }\nentry = "(.+)"\nshare = true\nlockstep = true'
    )
    roomy, tight = make_peer(lockstep), make_peer(f'[cache]\nmax_size_per_user = "1M"\n{lockstep}')
    write(tight, "old", "850K")
    with tight.running_job():
        roomy.shell_job(
            "cd $NOTES; echo x > small; head -c 500K /dev/zero > big; echo x > $STEPS/a"
        )
        roomy.preheat("cache", "sync")
        assert tight.shell_job("ls $NOTES")["stdout"].split() == ["old", "small"]
        assert "1 entry in the shared store cannot arrive while a job runs" in tight.problems()
        assert "1 entry in the shared store did not fit" in tight.problems()

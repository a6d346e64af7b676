"""Caches that follow the user from node to node."""

import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import ALICE, BOB, counts, python_with, wait_for

EAGER = 'publish_interval = "300ms"'
BY_HAND = 'publish_interval = "1d"'


def packs(store):
    return sorted(path for path in store.glob("*/*.pack") if not path.name.startswith("damaged."))


def notes(node, **options):
    """The names that a new job finds."""
    return node.shell_job("ls $NOTES", **options)["stdout"].split()


def publish(node, script, **options):
    node.shell_job(script, **options)
    return node.json("cache", "sync", uid=options.get("uid"))


@pytest.mark.root
def test_pocl_and_numba_compile_on_one_node_and_hit_on_another(make_peer, store, opencl, numba):
    first, second = make_peer(), make_peer()
    script = f"{opencl} 1 2; {numba[0]} {numba[1]}"
    assert publish(first, script, uid=ALICE)["withheld_entries"] == "0"
    job = second.shell_job(script, uid=ALICE)
    assert (counts(job, "pocl"), counts(job, "numba")) == ((2, 0), (2, 0))
    assert "numba: 2 hits, 0 misses" in job["stdout"]
    assert job["activity"]["restored_entries"] == "4"
    assert second.metric("preheat_store_entries_total", operation="restore") == 4
    assert first.totals("pocl", uid=ALICE) == (0, 2), "our own copying is no hit"
    assert {(path.stat().st_uid, path.stat().st_mode & 0o077) for path in store.rglob("*")} == {
        (ALICE, 0)
    }
    assert not list(second.cache("pocl", ALICE).rglob("tempfile*"))
    assert counts(second.job(opencl, uid=BOB), "pocl") == (0, 1), "nothing passes between users"


def test_an_entry_that_grows_travels_again_as_a_whole(make_peer, opencl):
    first, second = make_peer(sharing=BY_HAND), make_peer(sharing=BY_HAND)
    publish(first, f"{opencl} 1 1 16")
    assert publish(second, f"{opencl} 1 1 32")["published_entries"] == "1"
    with first.running_job():
        first.shell_job("true")
        assert len(list(first.cache("pocl").rglob("*.so"))) == 2
    assert counts(first.shell_job(f"{opencl} 1 1 16; {opencl} 1 1 32"), "pocl") == (1, 0)


def test_a_local_entry_is_never_replaced_under_a_running_job(make_peer):
    first, second = make_peer(), make_peer()
    publish(first, "echo one > $NOTES/a")
    with first.running_job():
        publish(second, "echo two > $NOTES/a; echo new > $NOTES/b")
        assert first.shell_job("cat $NOTES/a $NOTES/b")["stdout"] == "one\nnew\n"
    assert first.shell_job("cat $NOTES/a")["stdout"] == "two\n"


def test_entries_are_published_during_the_job_and_at_its_end(make_peer):
    first, second = make_peer(sharing=EAGER), make_peer()
    with first.running_job("echo x > $NOTES/early", "echo x > $NOTES/late") as job:
        wait_for(lambda: notes(second) == ["early"])
    wait_for(lambda: notes(second) == ["early", "late"])
    assert counts(job, "notes") == (0, 2)


def test_locks_and_truncated_entries_never_travel(make_peer, opencl, numba):
    first, second = make_peer(sharing=BY_HAND), make_peer()
    first.shell_job(
        f"{opencl} 1 3; {numba[0]} {numba[1]}; cd $NOTES; printf half > a.txt; date > b.lock"
    )
    programs = sorted(first.cache("pocl").glob("*/*"))
    for file in (
        programs[0] / "program.bc",
        next(programs[1].rglob("*.so")),
        next(first.cache("numba").rglob("*square*.nbc")),
    ):
        os.truncate(file, file.stat().st_size - 100)
    assert first.json("cache", "sync") == {"published_entries": "2", "withheld_entries": "4"}
    assert notes(second) == []
    assert [path.name for path in second.cache("pocl").glob("*/*")] == [programs[2].name]
    assert not list(second.cache("pocl").rglob("last_accessed"))
    assert all("triangle" in path.name for path in second.cache("numba").rglob("*.nb?"))


def test_a_database_travels_as_a_consistent_snapshot(make_peer):
    first, second = make_peer(sharing=BY_HAND), make_peer()
    with first.running_job():
        writer = sqlite3.connect(
            first.cache("miopen") / "kernels/gfx90a68.ukdb", isolation_level=None
        )
        writer.execute("PRAGMA journal_mode = WAL")
        writer.execute("CREATE TABLE kern_db (name)")
        writer.execute("INSERT INTO kern_db VALUES ('committed')")
        writer.execute("BEGIN")
        writer.execute("INSERT INTO kern_db VALUES ('not yet')")
        assert first.json("cache", "sync")["published_entries"] == "1"
        writer.close()
    second.shell_job("true")
    (copy,) = (second.cache("miopen") / "kernels").iterdir()
    assert sqlite3.connect(copy).execute("SELECT * FROM kern_db").fetchall() == [("committed",)]


def test_nodes_that_compile_the_same_kernel_leave_one_copy(make_peer, store):
    nodes = [make_peer(sharing=BY_HAND) for _ in range(4)]
    for node in nodes:
        node.shell_job("echo $$ > $NOTES/kernel")
    assert [node.json("cache", "sync")["published_entries"] for node in nodes] == [
        "1",
        "0",
        "0",
        "0",
    ]
    assert len(packs(store)) == 1
    assert len({node.shell_job("cat $NOTES/kernel")["stdout"] for node in nodes}) == 1


def test_publishing_and_compacting_at_once_loses_nothing(make_peer, store):
    def work(number):
        for turn in range(8):
            publish(nodes[number], f"echo x > $NOTES/{number}-{turn}")

    nodes = [make_peer(sharing=BY_HAND) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert len(packs(store)) <= 12
    assert notes(make_peer()) == [f"{number}-{turn}" for number in range(4) for turn in range(8)]


def test_the_store_keeps_the_hottest_within_its_quota(make_peer, store):
    node = make_peer(sharing=f'{BY_HAND}\nquota = "1M"')
    for name in "abcdef":
        publish(node, f"head -c 300K /dev/urandom > $NOTES/{name}; cat $NOTES/a > /dev/null")
        assert sum(pack.stat().st_size for pack in packs(store)) <= 1 << 20
    assert node.json("cache", "sync")["published_entries"] == "0", "what was dropped stays dropped"
    assert notes(make_peer()) == ["a", "f"]


def test_what_is_cleared_stays_cleared_on_every_node(make_peer, store):
    published, unpublished, busy, clearer = (make_peer(sharing=BY_HAND) for _ in range(4))
    publish(published, "echo x > $NOTES/a")
    unpublished.shell_job("echo x > $NOTES/b")
    with busy.running_job("echo x > $NOTES/c", "cat $NOTES/a $NOTES/c"):
        assert not clearer.json("cache", "clear")["deferred"]
        for node in published, unpublished, busy:
            assert node.json("cache", "sync")["published_entries"] == "0"
    assert packs(store) == []
    assert [notes(node) for node in (published, unpublished, busy, clearer)] == [[]] * 4
    publish(unpublished, "echo x > $NOTES/a")
    assert notes(published) == ["a"]


@pytest.mark.parametrize("damage", ["body", "manifest", "truncated", "deleted"])
def test_a_damaged_pack_is_skipped_and_the_store_heals(make_peer, store, damage):
    first, second = make_peer(sharing=BY_HAND), make_peer(sharing=BY_HAND)
    publish(first, "echo x > $NOTES/a")
    (pack,) = packs(store)
    publish(first, "echo x > $NOTES/b")
    content = bytearray(pack.read_bytes())
    content[-2 if damage == "body" else 50] ^= 1
    pack.write_bytes(content[:60] if damage == "truncated" else content)
    if damage == "deleted":
        pack.unlink()
    assert notes(second) == ["b"]
    assert second.metric("preheat_store_skipped_packs_total") == (damage != "deleted")
    assert first.json("cache", "sync")["published_entries"] == "1"
    assert notes(second) == ["a", "b"]


def test_a_pack_of_a_later_format_is_neither_read_nor_removed(make_peer, store):
    first, second = make_peer(sharing=BY_HAND), make_peer(sharing=BY_HAND)
    publish(first, "echo x > $NOTES/a")
    (pack,) = packs(store)
    content = pack.read_bytes()
    assert content[:12] == b"PREHEATP\1\0\0\0"
    pack.write_bytes(content[:8] + b"\2" + content[9:])
    for number in range(10):
        publish(second, f"test ! -e $NOTES/a; echo x > $NOTES/{number}")
    assert len(packs(store)) < 10
    assert pack.exists()


@pytest.mark.root
@pytest.mark.parametrize(
    "fault", ["open directory", "open pack", "foreign directory", "foreign pack"]
)
def test_only_what_the_user_alone_can_write_counts(make_peer, store, fault):
    first, second = make_peer(), make_peer()
    publish(first, "echo x > $NOTES/a", uid=ALICE)
    path = packs(store)[0] if "pack" in fault else store / str(ALICE)
    path.chmod(0o775 if "open" in fault else 0o755)
    os.chown(path, ALICE if "open" in fault else BOB, -1)
    assert notes(second, uid=ALICE) == []


def test_nodes_of_another_platform_get_nothing(make_peer):
    publish(make_peer(nvml="gpu GPU-a"), "echo x > $NOTES/a")
    assert notes(make_peer(nvml="gpu GPU-b model=A100")) == []
    assert notes(make_peer(nvml="driver 590.1\ngpu GPU-c\ngpu GPU-d")) == ["a"]


def test_a_private_daemon_publishes_before_run_returns(make_node, make_peer, store):
    node = make_node(start=False)
    node.config_file.write_text(f'local_dir = "{node.local_dir}"\nshared_store = "{store}/{{uid}}"')
    script = "cd $AMD_COMGR_CACHE_DIR; echo x > llvmcache-1"
    node.preheat("run", "--", "sh", "-c", script, env={"PREHEAT_CONFIG": str(node.config_file)})
    node.stop_private_daemon()
    assert make_peer().shell_job("ls $AMD_COMGR_CACHE_DIR")["stdout"] == "llvmcache-1\n"


def test_an_entry_that_outgrows_the_packs_is_not_replaced_by_its_old_self(make_peer):
    node = make_peer(sharing=BY_HAND)
    publish(node, "echo x > $NOTES/a")
    assert publish(node, "truncate -s 600M $NOTES/a")["withheld_entries"] == "1"
    assert node.shell_job("stat -c %s $NOTES/a")["stdout"] == f"{600 << 20}\n"


@pytest.mark.long
def test_torch_compile_is_all_hits_on_another_node(make_peer):
    script = "import torch; torch.compile(lambda x: x.sin().sum())(torch.ones(8, requires_grad=True)).backward()"
    command = [python_with("torch"), "-c", script]
    first, second = make_peer(), make_peer()
    _, misses = counts(first.job(*command, timeout=600), "inductor")
    assert first.json("cache", "sync")["withheld_entries"] == "0"
    assert misses > 0
    assert counts(second.job(*command, timeout=600), "inductor") == (misses, 0)

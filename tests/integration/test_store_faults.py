"""With the store full, read-only, missing, slow or hung, jobs run, and nothing is lost."""

import contextlib
import os
import subprocess

import pytest

from harness import ALICE, BOB, causes, counts, wait_for
from network_store import NetworkStore

pytestmark = pytest.mark.root
SETTINGS = 'publish_interval = "300ms"\ntimeout = "1s"\nrestore_wait = "300ms"'


@contextlib.contextmanager
def mounted(path, options):
    subprocess.run(["mount", "-t", "tmpfs", "-o", options, "store", path], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", path], check=True)


def is_published_later(node, broken, reader):
    with broken:
        job = node.shell_job("head -c 1M /dev/urandom > $NOTES/a", uid=ALICE)
        assert counts(job, "notes") == (0, 1)
        failure = node.preheat("cache", "sync", uid=ALICE, status=3).stderr
        assert node.metric("preheat_store_failures_total", operation="publish") >= 1
        assert node.metric("preheat_store_failing_users") == 1
        assert node.metric("preheat_store_unpublished_entries") == 1
        node.stop()
        node.start()
    wait_for(lambda: node.metric("preheat_store_unpublished_entries") == 0)
    assert node.metric("preheat_store_failing_users") == 0
    assert reader.shell_job("ls $NOTES", uid=ALICE)["stdout"] == "a\n"
    return failure


@pytest.mark.parametrize(
    ("options", "cause"),
    [("size=64k", "No space left"), ("ro", "Read-only"), ("mode=755", "Permission denied")],
    ids=["full", "read-only", "missing"],
)
def test_a_broken_store(make_peer, store, options, cause):
    assert cause in is_published_later(
        make_peer(sharing=SETTINGS), mounted(store, options), make_peer()
    )


def test_a_hung_store(make_peer, workspace, installation):
    with NetworkStore(workspace / "net", installation) as network:
        node, reader = make_peer(sharing=SETTINGS, root=network.path), make_peer(root=network.path)
        assert "timed out" in is_published_later(node, network.hung(), reader)


def test_a_late_restore_arrives_behind_the_job(make_peer, workspace, installation):
    graph = "$TORCHINDUCTOR_CACHE_DIR/ab/graph.py"
    with NetworkStore(workspace / "net", installation) as network:
        first = make_peer(root=network.path)
        second = make_peer(
            root=network.path, sharing='restore_wait = "100ms"\npublish_interval = "1s"'
        )
        first.shell_job(
            f"cd $NOTES; echo x > a; echo x > b; mkdir $(dirname {graph}); echo x > {graph}"
        )
        first.preheat("cache", "sync")
        with contextlib.ExitStack() as hang:
            hang.enter_context(network.hung())
            with second.running_job("echo mine > $NOTES/a", "cat $NOTES/*") as job:
                hang.close()
                wait_for((second.cache("notes") / "b").exists)
                wait_for((second.cache("inductor") / "ab/graph.py").exists)
        assert job["stdout"] == "mine\nx\n"
        assert (counts(job, "notes"), causes(job, "notes")) == ((1, 1), ["LATE_RESTORE"])


def test_with_nothing_new_a_start_costs_a_handful_of_operations(make_peer, workspace, installation):
    with NetworkStore(workspace / "net", installation) as network:
        node = make_peer(root=network.path, sharing='publish_interval = "1d"')
        for batch in range(6):
            node.shell_job(f"cd $NOTES; for n in $(seq 200); do echo $n > {batch}-$n; done")
            node.preheat("cache", "sync")
        node.stop()
        node.start()
        network.take_operations()
        assert counts(node.shell_job("cat $NOTES/0-*"), "notes") == (200, 0)
        operations, _ = network.take_operations()
        assert operations["opendir"] == 1
        assert set(operations) <= {"opendir", "lstat64", "__lxstat64"}
        assert operations.total() <= 5


def test_a_clear_reaches_the_store_once_it_works(make_peer, store):
    first, second = make_peer(sharing=SETTINGS), make_peer()
    first.shell_job("echo x > $NOTES/a", uid=ALICE)
    first.preheat("cache", "sync", uid=ALICE)
    with mounted(store, "ro"):
        assert "this node is cleared" in first.preheat("cache", "clear", uid=ALICE, status=3).stderr
    assert first.shell_job("ls $NOTES", uid=ALICE)["stdout"] == ""
    assert second.shell_job("ls $NOTES", uid=ALICE)["stdout"] == ""


def test_root_needs_no_access_to_the_store_or_to_a_users_caches(make_peer, store):
    """As under root_squash: these daemons lack the capabilities that override permissions."""
    os.chown(store, ALICE, ALICE)
    store.chmod(0o700)
    first, second = nodes = [make_peer(start=False) for _ in range(2)]
    for node in nodes:
        plain = node.daemon_command()
        weakened = ["setpriv", "--bounding-set=-dac_override,-dac_read_search", *plain]
        node.daemon_command = weakened.copy
        node.start()
    first.shell_job("echo x > $NOTES/a", uid=ALICE)
    first.preheat("cache", "sync", uid=ALICE)
    assert counts(second.shell_job("cat $NOTES/a", uid=ALICE), "notes") == (1, 0)


def test_another_users_link_to_a_directory_of_the_users_is_not_followed(make_peer, store):
    store.chmod(0o755)  # In a sticky directory the kernel may refuse the link for us.
    (store / "thesis").mkdir(mode=0o700)
    os.chown(store / "thesis", ALICE, ALICE)
    (store / str(ALICE)).symlink_to("thesis")
    os.lchown(store / str(ALICE), BOB, BOB)
    node = make_peer(sharing='publish_interval = "1d"')
    node.shell_job("echo x > $NOTES/a", uid=ALICE)
    assert f"belongs to uid {BOB}" in node.preheat("cache", "sync", uid=ALICE, status=3).stderr
    os.lchown(store / str(ALICE), ALICE, ALICE)
    assert node.json("cache", "sync", uid=ALICE)["published_entries"] == "1"

"""What a user deletes or compiles again during a job wins on every node. Nothing else does."""

import os
import shutil
import subprocess

import pytest

from harness import counts

BY_HAND = 'publish_interval = "1d"'
KERNEL = "mkdir -p $TRITON_CACHE_DIR/K; cd $TRITON_CACHE_DIR/K; date > k.ttir; echo '[{}]' > __grp__k.json"


@pytest.fixture
def peers(make_peer):
    """Two nodes that have the entries a and b, from the store."""
    nodes = [make_peer(sharing=BY_HAND) for _ in range(2)]
    publish(nodes[0], "echo bad > $NOTES/a; echo fine > $NOTES/b")
    assert found(nodes[1]) == ["bad", "fine"]
    return nodes


def publish(node, script="true"):
    node.shell_job(script)
    return node.json("cache", "sync")


def found(node, directory="$NOTES"):
    """The content of what a new job finds."""
    return node.shell_job(f"cat {directory}/* 2> /dev/null || true")["stdout"].split()


def test_a_deleted_entry_stays_deleted_until_it_is_compiled_again(peers, make_peer):
    first, second = peers
    first.shell_job("rm $NOTES/a")
    first.stop()
    first.start()
    assert found(first) == ["fine"]
    publish(first)
    assert publish(second)["published_entries"] == "0"
    assert [found(node) for node in (first, second, make_peer())] == [["fine"]] * 3
    assert publish(second, "echo good > $NOTES/a")["published_entries"] == "1"
    assert found(first) == ["good", "fine"]


@pytest.mark.parametrize(
    "cure",
    ["", "rm $NOTES/a; sleep 0.3;", "rm -r $NOTES; mkdir $NOTES;"],
    ids=["over", "rm", "all"],
)
def test_a_recompiled_entry_wins(peers, cure):
    first, second = peers
    publish(first, f"{cure} echo good > $NOTES/a")
    expected = ["good"] if "rm -r" in cure else ["good", "fine"]
    assert found(first) == found(second) == expected


def test_a_deletion_beats_versions_that_other_nodes_made_meanwhile(peers, make_peer):
    first, second = peers
    late = make_peer(sharing=BY_HAND)
    late.shell_job("echo unpublished >> $NOTES/a")
    with first.running_job(after="rm $NOTES/a"):
        for _ in range(3):
            publish(second, "echo grown >> $NOTES/a")
    first.preheat("cache", "sync")
    assert late.json("cache", "sync")["published_entries"] == "0"
    assert found(first) == found(second) == found(late) == ["fine"]


def test_an_entry_that_lost_a_file_does_not_come_back(make_peer):
    first, second = make_peer(sharing=BY_HAND), make_peer(sharing=BY_HAND)
    publish(first, KERNEL.format('"bad"'))
    publish(second, "rm $TRITON_CACHE_DIR/K/__grp__k.json")
    look = "ls $TRITON_CACHE_DIR/K/*.json 2> /dev/null || true"
    assert [node.shell_job(look)["stdout"] for node in (first, second)] == ["", ""]


def test_removing_a_tools_directory_deletes_what_was_not_restored_too(make_peer):
    first = make_peer(sharing=BY_HAND)
    small = make_peer('[cache]\nmax_size_per_user = "1M"', sharing=BY_HAND)
    publish(first, "head -c 2M /dev/zero > $AMD_COMGR_CACHE_DIR/llvmcache-1; echo x > $NOTES/a")
    publish(small, "rmdir $AMD_COMGR_CACHE_DIR")
    assert (found(first, "$AMD_COMGR_CACHE_DIR"), found(first)) == ([], ["x"])


def test_a_running_job_keeps_what_was_deleted_elsewhere_only_while_it_is_open(peers):
    first, second = peers
    with second.running_job():
        with second.running_job("exec 3< $NOTES/a", "cat $NOTES/a") as job:
            publish(first, "rm $NOTES/a")
            publish(second)
        assert job["stdout"] == "bad\n"
        assert found(second) == ["fine"]


def test_a_deletion_survives_compaction(peers, make_peer, store):
    first, second = peers
    publish(first, "rm $NOTES/a")
    before = set(store.glob("*/*.pack"))
    for number in range(9):
        publish(first, f"touch $NOTES/{number}")
    assert not before & set(store.glob("*/*.pack"))
    second.preheat("cache", "sync")
    assert found(second) == found(make_peer()) == ["fine"]


def clean_by_age(node):
    os.utime(node.cache("notes") / "a", (0, 0))
    subprocess.run(["find", node.local_dir, "-type", "f", "-mtime", "+10", "-delete"], check=True)


def delete_all_files(node):
    subprocess.run(["find", node.local_dir, "-type", "f", "-delete"], check=False)


@pytest.mark.parametrize(
    "clean", [clean_by_age, delete_all_files, lambda node: node.empty_storage()]
)
def test_a_cleaner_or_a_wipe_during_a_job_is_no_deletion(peers, clean):
    first, second = peers
    with first.running_job("cat $NOTES/a > /dev/null"):
        clean(first)
    first.preheat("cache", "sync", status=None)
    assert found(second) == ["bad", "fine"]
    if clean in (clean_by_age, delete_all_files):
        assert found(first) == ["bad", "fine"]
        publish(first, "rm $NOTES/a")
        assert found(second) == ["fine"], "the user's own deletions still count"


def test_eviction_and_removal_between_jobs_are_no_deletions(peers):
    first, second = peers
    shutil.rmtree(first.cache("notes"))
    second.preheat("cache", "prune", "--unused-for", "0s")
    for node in peers:
        node.preheat("cache", "sync")
    assert found(first) == found(second) == ["bad", "fine"]


def test_a_tool_that_prunes_itself_deletes_nothing_elsewhere(make_peer):
    first, second = make_peer(sharing=BY_HAND), make_peer()
    publish(first, "echo x > $AMD_COMGR_CACHE_DIR/llvmcache-1")
    publish(first, "rm $AMD_COMGR_CACHE_DIR/llvmcache-1")
    assert found(second, "$AMD_COMGR_CACHE_DIR") == ["x"]


def test_a_real_kernel_is_compiled_again_after_its_cache_was_removed(make_peer, opencl):
    first, second = make_peer(sharing=BY_HAND), make_peer(sharing=BY_HAND)
    publish(first, f"{opencl} 1 2")
    publish(second, f"rm -r $POCL_CACHE_DIR; {opencl} 1 1")
    assert counts(first.shell_job(f"{opencl} 1 2"), "pocl") == (1, 1)


def test_one_tool_is_cleared_on_every_node_and_platform(peers, make_peer, store):
    first, second = peers
    publish(first, "rm $NOTES/a; sleep 0.3; echo again > $NOTES/a; " + KERNEL.format(1))
    second.shell_job("echo unpublished > $NOTES/c")
    login = make_peer(sharing=BY_HAND, nvml="gpu GPU-a")
    publish(login, "echo here > $NOTES/d")
    assert "Cleared, which freed" in login.preheat("cache", "clear", "--tool", "Notes ").stdout
    assert second.json("cache", "sync")["published_entries"] == "0"
    fresh = make_peer()
    assert [found(node) for node in (first, second, login, fresh)] == [[]] * 4
    assert "[1]" in found(fresh, "$TRITON_CACHE_DIR/K")
    publish(second, "echo new > $NOTES/a")
    assert found(first) == ["new"]
    first.preheat("cache", "clear", "--tool", "notes")
    assert found(second) == []
    assert len(list(store.glob("*/cleared.*"))) == 1


def test_a_tools_clear_waits_for_running_jobs_and_needs_no_store(make_node):
    node = make_node()
    files = "echo x > $AMD_COMGR_CACHE_DIR/llvmcache-1; echo y > $PYTORCH_KERNEL_CACHE_PATH/k"
    with node.running_job(files, "cat $AMD_COMGR_CACHE_DIR/*") as job:
        assert node.json("cache", "clear", "--tool", "comgr")["deferred"]
    assert job["stdout"] == "x\n"
    assert found(node, "$AMD_COMGR_CACHE_DIR") == []
    assert found(node, "$PYTORCH_KERNEL_CACHE_PATH") == ["y"]


@pytest.mark.parametrize("name", ["tritn", "", "../notes"])
def test_an_unknown_tool_is_refused_and_nothing_is_cleared(make_peer, name):
    node = make_peer()
    node.shell_job("echo x > $NOTES/a")
    refusal = node.preheat("cache", "clear", "--tool", name, status=2).stderr
    assert "there is no tool" in refusal
    assert "triton" in refusal
    assert found(node) == ["x"]

"""Each connection to the socket has its own caller's identity, however many there are."""

import contextlib
import json
import os

import pytest

from harness import (
    ALICE,
    BOB,
    NOTES_TOOL,
    Node,
    is_sanitized,
    memory_of,
    slurm_job,
    wait_for,
)
from load import load

pytestmark = pytest.mark.root


@pytest.fixture
def node(make_node):
    made = make_node(NOTES_TOOL)
    made.preheat("disable", "checks")
    return made


def threads(node):
    return len(os.listdir(f"/proc/{node.process.pid}/task"))


def test_a_job_belongs_to_its_process_and_not_to_another_of_its_user(node):
    with load(node, "calls", 1, "StartJob"), contextlib.ExitStack() as second:
        second.enter_context(load(node, "calls", 2, "StartJob"))
        with load(node, "calls", 4, "StartJob"):
            assert node.status()["running_jobs"] == 7
            second.close()
            wait_for(lambda: node.status()["running_jobs"] == 5, 60)


@pytest.mark.long
def test_a_thousand_users_stay_connected_and_each_is_served_as_themselves(node):
    users = 1000
    threads_before, memory_before = threads(node), memory_of(node.process.pid)
    with load(node, "many_users", users, "ListJobs", uid=0) as answers:
        denial = "PERMISSION_DENIED only root and the operators' group may list another user's jobs"
        assert answers == {"own OK": 2 * users, f"next {denial}": 2 * users}
        wait_for(lambda: threads(node) < threads_before + 512 + 64)
        if not is_sanitized(node.installation):
            assert memory_of(node.process.pid) - memory_before < 256 << 20
        assert node.prolog_gets_caches(7)
        assert node.shell_job("true", uid=BOB)["unmanaged_reason"] == ""
    wait_for(lambda: threads(node) < threads_before + 64)


def test_users_who_hold_every_server_keep_out_neither_root_nor_a_newcomer(node):
    with contextlib.ExitStack() as stack:
        for uid in range(BOB + 1, BOB + 12):
            stack.enter_context(load(node, "silent", 256 >> min(uid - BOB - 1, 4), uid=uid))
        assert node.prolog_gets_caches(7)
        assert node.shell_job("true", uid=ALICE)["unmanaged_reason"] == ""
        assert node.stop() == 0


def test_a_client_of_the_first_release(old_release, node, workspace):
    old = Node(workspace / "client", old_release)
    old.run_dir = node.run_dir
    job = old.shell_job("echo x > $NOTES/a", uid=ALICE)
    assert (job["uid"], job["unmanaged_reason"]) == (ALICE, "")
    assert "another user" in old.preheat("job", job["id"], uid=BOB, status=2).stderr
    assert old.prolog_gets_caches(7, BOB)
    old.preheat("hook", "epilog", env=slurm_job(7, BOB))
    assert json.loads(old.preheat("status", "--json").stdout)["nodes"][0]["running_jobs"] == 0

"""The helpers that run as a user, outside that user's jobs."""

import os
import signal
from pathlib import Path

import pytest

from harness import ALICE, all_gone, descendants, wait_for

pytestmark = pytest.mark.root
FORKED_WITHOUT_EXEC = 0x40  # In the flags of /proc/PID/stat.


def test_no_helper_can_be_traced_at_any_moment(make_peer):
    node = make_peer()
    with node.running_job("echo x > $NOTES/a", uid=ALICE):
        node.preheat("cache", "sync", uid=ALICE)
        (agent,) = descendants(node.process.pid, "cache-agent")
        assert descendants(agent, "store-worker")
        # The kernel gives this file to root for as long as a process cannot be traced.
        owners = {Path(f"/proc/{pid}/mem").stat().st_uid for pid in [agent, *descendants(agent)]}
        assert owners == {0}
        # Only an exec as the user would end that, even for a moment.
        for pid in descendants(agent):
            flags = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[6]
            assert int(flags) & FORKED_WITHOUT_EXEC


@pytest.mark.parametrize("role", ["store-worker", "spawner"])
def test_sharing_goes_on_after_a_helper_was_killed(make_peer, role):
    node = make_peer()
    node.shell_job("true", uid=ALICE)
    (agent,) = descendants(node.process.pid, "cache-agent")
    victims = descendants(agent, role)
    for pid in victims:
        os.kill(pid, signal.SIGKILL)
    wait_for(lambda: all_gone(victims if role == "store-worker" else [agent]))
    node.shell_job("echo x > $NOTES/a", uid=ALICE)
    node.preheat("cache", "sync", uid=ALICE)
    assert make_peer().shell_job("ls $NOTES", uid=ALICE)["stdout"] == "a\n"

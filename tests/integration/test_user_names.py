"""Commands show users by name, and survive a name service that hangs."""

import os
import subprocess

import pytest

from harness import ALICE, BOB, need, plain_environment

pytestmark = pytest.mark.root


def shown(node, directory, *words):
    """With the directory's `passwd` as the only source of names."""
    (directory / "nsswitch.conf").write_text("passwd: files\n")
    script = 'for f in nsswitch.conf passwd; do mount --bind "$0/$f" /etc/$f; done; exec "$@"'
    client = [node.installation / "bin/preheat", *words]
    return subprocess.check_output(
        [need("unshare"), "--mount", "sh", "-ec", script, directory, *client],
        env=plain_environment(PREHEAT_RUN_DIR=str(node.run_dir), SLURM_CONF=os.devnull),
        text=True,
        timeout=60,
    )


def test_names_and_else_numbers(node, workspace):
    alices, bobs = (
        node.shell_job("echo x > $CUPY_CACHE_DIR/a.cubin", uid=uid)["id"] for uid in (ALICE, BOB)
    )
    (workspace / "passwd").write_text(f"alice:x:{ALICE}:{ALICE}::/:/bin/false\n")
    assert f"Job {alices} of alice on " in shown(node, workspace, "job", alices)
    assert f"Job {bobs} of uid {BOB} on " in shown(node, workspace, "job", bobs)
    for words in ["jobs"], ["cache", "list"]:
        assert {"alice", str(BOB)} <= set(shown(node, workspace, *words).split())

    (workspace / "passwd").unlink()
    os.mkfifo(workspace / "passwd")  # Opening it blocks, since it has no writer.
    assert {str(ALICE), str(BOB)} <= set(shown(node, workspace, "jobs").split())

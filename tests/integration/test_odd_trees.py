"""Whatever a job leaves in its cache directory is counted and can be removed."""

import subprocess
import sys
from pathlib import Path

import pytest

from harness import ALICE, NOTES_TOOL, counts, descendants, wait_for

pytestmark = pytest.mark.root  # Modes do not bind root, so the jobs are another user's.

FILL = "head -c 2M /dev/zero > payload"
DESCEND = "import os\nfor _ in range({0}): os.mkdir({1!r}); os.chdir({1!r})\nos.system({2!r})"
LEFTOVERS = {
    "unreadable": f"cd $NOTES; mkdir -p a/b; (cd a/b; {FILL}); chmod 0 a/b/payload a/b a",
    "read_only": f"cd $TRITON_CACHE_DIR; mkdir -p a/b; (cd a/b; {FILL}); chmod -R a-w .",
    "hidden": f"cd $PREHEAT_CACHE_DIR; mkdir .hidden; cd .hidden; {FILL}",
    "not_text": f"cd $NOTES; mkdir \"$(printf '\\377\\n')\"; cd ./*; {FILL}",
    "deep": f'cd $NOTES; {sys.executable} -c "{DESCEND.format(3000, "d", FILL)}"',
    "long": f'cd $NOTES; {sys.executable} -c "{DESCEND.format(40, "d" * 250, FILL)}"',
    "directories": "cd $PREHEAT_CACHE_DIR; mkdir $(seq 600)",
}


def used_bytes(node):
    return int(node.json("cache", "list", uid=ALICE)["caches"][0]["used"]["bytes"])


def on_disk(node):
    return int(subprocess.check_output(["du", "-sB1", node.local_dir]).split()[0])


@pytest.mark.parametrize("kind", LEFTOVERS)
def test_it_is_counted_and_cleared(make_node, kind):
    node = make_node(NOTES_TOOL)
    node.shell_job(LEFTOVERS[kind], uid=ALICE)
    assert used_bytes(node) >= 2 << 20
    node.stop()
    assert used_bytes(node.start()) >= 2 << 20
    node.preheat("cache", "clear", uid=ALICE)
    assert used_bytes(node) < 64 << 10
    assert on_disk(node) < 1 << 20


@pytest.mark.parametrize("kind", LEFTOVERS)
def test_it_is_evicted(make_node, kind):
    node = make_node(f'[cache]\nmax_size_per_user = "1M"\n{NOTES_TOOL}')
    node.shell_job(LEFTOVERS[kind], uid=ALICE)
    wait_for(lambda: used_bytes(node) < 1 << 20)
    assert on_disk(node) < 3 << 19


@pytest.mark.parametrize("place", [".preheat", "*/job-$PREHEAT_JOB_ID", "*/job-other"])
def test_what_is_put_where_nothing_is_counted_goes_with_the_job(node, place):
    script = f"cd $PREHEAT_CACHE_DIR; mkdir $(echo */)job-other; cd {place}; mkdir a; cd a"
    node.shell_job(f"{script}; {FILL}; chmod 0 .", uid=ALICE)
    wait_for(lambda: not list(node.local_dir.rglob("payload")))


@pytest.mark.parametrize("damage", ["touch $d", "ln -s /nowhere $d", "mkfifo $d", "mkdir -m 0 $d"])
def test_a_broken_directory_is_replaced(make_node, damage):
    node = make_node(NOTES_TOOL)
    node.shell_job(f"echo x > $NOTES/a; d=$TRITON_CACHE_DIR; rmdir $d; {damage}", uid=ALICE)
    job = node.shell_job("cat $NOTES/a; cd $TRITON_CACHE_DIR; mkdir k; touch k/k.so", uid=ALICE)
    assert (counts(job, "notes"), counts(job, "triton")) == ((1, 0), (0, 1))


def test_a_directory_that_cannot_be_replaced_costs_only_its_tool(make_node):
    node = make_node(NOTES_TOOL)
    node.shell_job("echo x > $NOTES/a; rmdir $TRITON_CACHE_DIR; touch $TRITON_CACHE_DIR", uid=ALICE)
    broken = node.cache("triton", ALICE)
    subprocess.run(["mount", "--bind", node.config_file, broken], check=True)
    try:
        job = node.shell_job("cat $NOTES/a; mkdir -p $TRITON_CACHE_DIR/k", uid=ALICE)
        assert counts(job, "notes") == (1, 0)
        assert f"uid {ALICE}: triton starts cold: cannot make" in node.problems()
    finally:
        subprocess.run(["umount", broken], check=True)


def test_a_job_keeps_half_of_the_users_watches(make_node):
    node = make_node(NOTES_TOOL, start=False)
    command = node.daemon_command()
    limit = node.directory / "limit"
    limit.write_text("400\n")
    script = f'mount --bind {limit} /proc/sys/fs/inotify/max_user_watches; exec "$@"'
    node.daemon_command = lambda: ["unshare", "-m", "sh", "-ec", script, "sh", *command]
    node.start()
    fill = "cd $TRITON_CACHE_DIR; for n in $(seq 300); do mkdir $n; : > $n/k.so; done"
    with node.running_job(fill, uid=ALICE) as job:
        node.preheat("job", job["id"])
        (agent,) = descendants(node.process.pid, "preheat-helper")
        files = Path(f"/proc/{agent}/fdinfo").iterdir()
        assert 150 < sum(file.read_text().count("inotify wd:") for file in files) <= 200
    assert counts(job, "triton") == (0, 300)

"""Many jobs from many users: what the daemon and its agents hold must level off."""

import contextlib
import random
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import ALICE, descendants, is_sanitized, memory_of

pytestmark = pytest.mark.root
# Each job hits one entry and adds a directory, so the caches are soon at their limit.
WORK = """
[ -n "$NOTES" ] || exit 0  # Over its limit, while another job of the user's runs.
cat $NOTES/usual || echo > $NOTES/usual
mkdir $TRITON_CACHE_DIR/$PREHEAT_JOB_ID
echo {} > $TRITON_CACHE_DIR/$PREHEAT_JOB_ID/__grp__kernel.json
"""


def run_job(node, number, uid):
    """One in five goes through Slurm's hooks."""
    if number % 5:
        node.preheat("run", "--", "sh", "-ec", WORK, uid=uid)
        return
    job = {"SLURM_JOB_ID": str(number + 1), "SLURM_JOB_UID": str(uid), "SLURM_JOB_GID": str(uid)}
    for hook in "prolog", "epilog":
        assert node.preheat("hook", hook, env=job).stderr == ""


def holdings(node):
    daemon = Path(f"/proc/{node.process.pid}")
    watches = 0
    for agent in descendants(node.process.pid, "cache-agent"):
        with contextlib.suppress(OSError):
            descriptors = Path(f"/proc/{agent}/fdinfo").iterdir()
            watches += sum(each.read_text().count("inotify wd") for each in descriptors)
    return {
        "memory": memory_of(node.process.pid),
        "threads": len(list((daemon / "task").iterdir())),
        "descriptors": len(list((daemon / "fd").iterdir())),
        "watches": watches,
        "series": len(re.findall(r"^preheat_", node.scrape(), re.MULTILINE)),
        "state": sum(file.stat().st_size for file in (node.directory / "state").iterdir()),
        "run files": len(list(node.run_dir.glob("jobs/*"))),
    }


@pytest.mark.parametrize(
    ("jobs", "users"), [(320, 5), pytest.param(10_000, 50, marks=pytest.mark.long)]
)
def test_nothing_grows_with_the_number_of_jobs(make_peer, jobs, users):
    node = make_peer(
        f"[cache]\nmax_files_per_user = 16\n[history]\nmax_jobs = {jobs // 10}",
        sharing='publish_interval = "6s"\nquota = "1M"',
    )
    # Rare users' agents come and go.
    uids = random.Random(1).choices(
        range(ALICE, ALICE + users), [1 / (rank + 1) for rank in range(users)], k=jobs
    )
    samples = []
    with ThreadPoolExecutor(2) as pool:
        for first in range(0, jobs, jobs // 20):
            numbers = range(first, first + jobs // 20)
            list(pool.map(lambda number: run_job(node, number, uids[number]), numbers))
            samples.append(holdings(node))
            print(numbers.stop, samples[-1])

    assert (node.metric("preheat_jobs_total"), node.metric("preheat_jobs_running")) == (jobs, 0)
    assert node.metric("preheat_jit_cache_evictions_total") > 0
    # A sanitizer has memory of its own, which grows.
    names = samples[0].keys() - ({"memory"} if is_sanitized(node.installation) else set())
    for name in names:
        first_half, last_quarter = (
            max(sample[name] for sample in part) for part in (samples[:10], samples[15:])
        )
        assert last_quarter <= 1.1 * first_half + 4, name
    assert "memory" not in names or max(sample["memory"] for sample in samples) < 50e6

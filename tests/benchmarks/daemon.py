#!/usr/bin/python3
"""Measures the daemon's idle CPU, its scrapes, and large caches: daemon.py [idle|scrapes|scaling...]

It needs root. The GPUs are stand-ins, so that NVML can be made to hang.
"""

import os
import shutil
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from fake_gpus import nvml_text
from harness import (
    ALICE,
    NOTES_TOOL,
    Node,
    copy_installation,
    descendants,
    memory_of,
    open_directory,
    wait_for,
)
from network_store import NetworkStore


def show(title, value, target, unit, note=""):
    verdict = "MISSED" if value > target else ""
    print(
        f"{title:44}{value:8.3g} {unit:12}target {target:<5}{verdict:8}{note}".rstrip(), flush=True
    )


def cpu_seconds(pid):
    """With its children that have ended."""
    own = time.clock_gettime(~pid << 3 | 2)  # What clock_getcpuclockid gives.
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return own + (int(fields[13]) + int(fields[14])) / 100


def idle(node, _store):
    for uid in range(ALICE, ALICE + 50):
        node.shell_job("echo > $NOTES/a", uid=uid)
    wait_for(lambda: not descendants(node.process.pid), 120)
    time.sleep(5)  # An agent's time is counted once the daemon has waited for it.
    before, seconds = cpu_seconds(node.process.pid), 120
    for _ in range(seconds // 30):
        node.scrape()
        time.sleep(30)
    share = (cpu_seconds(node.process.pid) - before) / seconds
    show("idle after 50 users, scraped every 30 s", 100 * share, 0.1, "% of a core")
    show("its memory", memory_of(node.process.pid) / 1e6, 50, "MB")


def scrapes(node, store):
    def measure(title, *command):
        with node.spawn(*command) as client:
            time.sleep(1)
            samples = []
            for _ in range(100):
                began = time.perf_counter()
                node.scrape()
                samples.append(1000 * (time.perf_counter() - began))
                time.sleep(0.02)
            client.kill()
        median = f"median {statistics.median(samples):.1f}"
        show(f"slowest of 100 scrapes {title}", max(samples), 50, "ms", median)

    node.shell_job("echo > $NOTES/a")
    measure("at rest", "status")
    measure("during a benchmark", "bench", "stencil", "--backend", "cpu", "--steps", 100_000)
    with store.hung():
        measure("while the store hangs", "cache", "sync")
    node.set_nvml("init hang")
    measure("while NVML hangs", "status")


def scaling(node, _store):
    def cost(entries):
        write = f"import os\nfor n in range({entries}): open(f'{{os.environ[\"NOTES\"]}}/{{n}}', 'w').write(str(n))"
        steps = {
            "a job writes them": lambda: node.job(sys.executable, "-c", write),
            "publish": lambda: node.preheat("cache", "sync"),
            "a job, with a new agent": lambda: node.job("true"),
            "a job, with a running agent": lambda: node.job("true"),
            "evict": lambda: node.preheat("cache", "prune", "--unused-for", "0s"),
            "restore": lambda: restore(entries),
        }
        times = {}
        for name, step in steps.items():
            if "new agent" in name:
                node.stop()
                node.start()
            os.sync()  # Files that have not reached the disk are much cheaper to delete.
            began = time.perf_counter()
            step()
            times[name] = time.perf_counter() - began
        node.preheat("cache", "clear")
        return times

    def restore(entries):
        with node.running_job():
            wait_for(
                lambda: node.metric("preheat_store_entries_total", operation="restore") == entries,
                300,
            )

    rounds = [(cost(10_000), cost(100_000)) for _ in range(3)]
    for name in rounds[0][0]:
        small, large = (statistics.median(pair[size][name] for pair in rounds) for size in (0, 1))
        note = f"{small:.3f} s for 10,000 entries, {large:.3f} s for 100,000"
        show(name, large / small, 12, "times", note)


def main(names):
    installation, workspace = copy_installation(), open_directory()
    try:
        for name in names:
            with NetworkStore(workspace / f"{name}-store", installation) as store:
                root = store.path if name == "scrapes" else store.backing
                flags = ["--shared-store", f"{root}/{{uid}}"]
                config = f'[sharing]\npublish_interval = "{"1d" if name == "scaling" else "1min"}"\n{NOTES_TOOL}'
                node = Node(workspace / name, installation, config, flags, nvml=nvml_text(8))
                try:
                    PARTS[name](node.start(), store)
                finally:
                    node.stop()
    finally:
        shutil.rmtree(workspace)
        shutil.rmtree(installation)


PARTS = {"idle": idle, "scrapes": scrapes, "scaling": scaling}
main(sys.argv[1:] or PARTS)

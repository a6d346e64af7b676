"""The dashboards, the alerts and the list of metrics, against a cluster that has worked and failed.

n1 and n2 run jobs, n2 has a slow GPU and a user whose store fails, n3 has errors of every kind and
is drained for a wrong answer, and nothing answers for `gone`. More nodes are made up by scraping
those four under other names.
"""

import os
import re
import time

import pytest

from cluster.prometheus import scraping
from fake_gpus import Ports
from harness import NOTES_TOOL, wait_for
from monitoring.shipped import (
    DASHBOARDS,
    METRIC_LIST,
    differences,
    line_of,
    listed_metrics,
    scraped_metrics,
)

CONFIG = f"""
[check]
timeout = "60s"
deep_load = "100ms"
boot_grace = "0"
[drain]
enabled = true
{NOTES_TOOL}
"""
NODES, INTERVAL = (1000, "15s") if os.environ.get("PREHEAT_FULL") else (28, "1s")
MOST_SERIES = 20
PATIENCE = 120
LINKED = "nvlinks=4 fabric=3 recovery=0"

# A job that opens a GPU's file, in a /dev of its own.
GPU_JOB = """
mount -t tmpfs none /dev
mknod -m 666 /dev/null c 1 3
mknod -m 666 /dev/nvidia-uvm c 1 3
setpriv --reuid=alice --regid=alice --init-groups preheat run -- sh -c 'sleep 0.5 </dev/nvidia-uvm'
"""


def scrape(cluster, node):
    return cluster.on("ctl", "curl", "-sS", f"{node}:9748/metrics").stdout


def run_jobs(cluster):
    def job(node, script, user="alice"):
        cluster.on(node, "preheat", "run", "--", "sh", "-ec", script, user=user)

    def gpu_use_is_seen():
        cluster.on("n1", "unshare", "--mount", "sh", "-ec", GPU_JOB)
        return "preheat_job_first_gpu_use_seconds_count 0" not in scrape(cluster, "n1")

    compile_notes = "for n in $(seq 12); do echo $n > $NOTES/$n.txt; done"
    cluster.on("ctl", "srun", "-w", "n1", "--gres=gpu:1", "sh", "-ec", compile_notes, user="alice")
    cluster.wait_until_idle()
    cluster.on("n1", "preheat", "cache", "sync", user="alice")
    job("n2", "cat $NOTES/*.txt")
    wait_for(gpu_use_is_seen, PATIENCE)

    (cluster.directory / "home/bob/.cache").write_text("in the way of the store")
    job("n2", compile_notes, user="bob")
    cluster.on("n2", "preheat", "cache", "sync", user="bob", status=None)
    cluster.on("n4", "preheat", "disable", "caches")
    job("n4", "true")


def run_benchmarks(cluster, installation):
    def bench(host, *words):
        # On a busy machine, a run across nodes may name a straggler.
        done = cluster.on(host, "preheat", "bench", *words, "--samples", 1, status=None)
        assert done.returncode in (0, 1), done.stderr

    bench("ctl", "links", "-w", "n[1-2]", "--message-size", "64K")
    bench("ctl", "allreduce", "-w", "n[1-2]", "--sizes", 8, "--backend", "cpu", "--ranks", 1)
    bench("ctl", "reduce", "-w", "n[1-2]", "--elements", 1000, "--backend", "cpu", "--ranks", 1)
    cluster.wait_until_idle()  # Until its epilog, that job holds the GPUs.
    fake_driver = f"export LD_LIBRARY_PATH={installation}/tests/lib/fake-cuda"
    cluster.gpus["n1"].set(script=fake_driver)
    bench("n1", "startup")
    bench("n1", "roofline", "--ranks", 1)
    spilling = ["--size", "512x512", "--steps", 2, "--memory-limit", "1M", "--fallback", "host"]
    bench("n1", "stencil", *spilling, "--ranks", 1)
    for node in "n1", "n2":
        bench(node, "reduce", "--elements", 100000, "--ranks", 1)


def equip_n3(cluster):
    """With ports, NVLinks and an AMD GPU beside the others. Returns the ports."""
    sysfs = cluster.directory / "n3/sys"
    properties = "simd_count 416\nunique_id 77\nlocation_id 768\ndrm_render_minor 129\n"
    for name, text in {
        "class/kfd/kfd/topology/nodes/2/properties": properties,
        "class/kfd/kfd/topology/nodes/2/gpu_id": "4242\n",
        "module/amdgpu/version": "6.10.5\n",
        "bus/pci/devices/0000:03:00.0/ras/xgmi_wafl_err_count": "ue: 0\nce: 0\n",
    }.items():
        (sysfs / name).parent.mkdir(parents=True, exist_ok=True)
        (sysfs / name).write_text(text)
    ports = Ports(sysfs)
    config = CONFIG.replace(
        "[check]", '[check]\nlisten_interval = "1s"\ngres_gpus = "GPU-fake-0, GPU-fake-1"'
    )
    cluster.configure("n3", f'sysfs = "{sysfs}"\n{config}')
    cluster.set_nvml("n3", gpu1=LINKED)
    cluster.stop_daemon("n3")
    cluster.start_daemon("n3")
    wait_for(lambda: "preheat_port_errors_total" in scrape(cluster, "n3"), PATIENCE)
    return ports


def cause_errors(cluster, ports):
    """None of them is a fault."""
    cluster.on("ctl", "srun", "-w", "n3", "--gres=gpu:1", "false", user="alice", status=1)
    cluster.wait_until_idle()
    errors = "nvlink_crc=3 corrected=7 remap_pending=1 throttles=128 brake_seconds=2"
    cluster.set_nvml("n3", gpu1=f"{LINKED} {errors}")
    ports.set(0, symbol_error=2)
    cluster.kernel_logs["n3"].xid(0, 13)
    cluster.kernel_logs["n3"].write(
        "nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 12028, Non-fatal, Link 32 egress error",
        "amdgpu 0000:03:00.0: amdgpu: [gfxhub0] retry page fault (src_id:0 ring:0 vmid:3)",
    )


def run_checks(cluster):
    cluster.gpus["n2"].set(slow="1:50")
    cluster.gpus["n3"].set(fault="flipped_element")
    for node, status in ("n1", 0), ("n2", 1), ("n3", 1), ("n4", 0):
        cluster.on(node, "preheat", "check", "--deep" if node == "n1" else "--fresh", status=status)
    assert "drain" in cluster.health_check("n3")[0]


@pytest.fixture(scope="module")
def prometheus(cluster, installation):
    labels = {"cluster": "test"}
    groups = [{"targets": ["n1", "n2:9748", "n3", "n4"], "labels": labels}]
    groups += [{"targets": ["n4:1"], "labels": labels | {"instance": "gone"}}]
    groups += [
        {"targets": [f"n{number % 4 + 1}"], "labels": labels | {"instance": f"copy{number}"}}
        for number in range(NODES - 5)
    ]
    ports = equip_n3(cluster)
    with scraping(cluster, groups, INTERVAL) as server:
        run_benchmarks(cluster, installation)
        # A rate needs a sample from before the events.
        wait_for(lambda: len(server.now("up == 1")) == NODES - 1, PATIENCE)
        run_jobs(cluster)
        cause_errors(cluster, ports)
        run_checks(cluster)
        yield server


def expand(query, values):
    return re.sub(r"\$(\w+)", lambda found: values[found[1]], query)


def choose_variables(prometheus, dashboard):
    """As Grafana does for a first visit, but for the node. None while one has no choices."""
    values = {}
    for variable in dashboard["templating"]["list"]:
        name, default = variable["name"], variable.get("current", {}).get("value")
        if variable["type"] == "custom":
            assert default in variable["query"].split(",")
            values[name] = default
        elif variable["type"] == "query":
            query = expand(variable["query"], values)
            series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", query).groups()
            choices = prometheus.ask(f"label/{label}/values", **{"match[]": series})
            wanted = {"node": "n1"}.get(name, default or "test")
            if not choices or wanted not in [*choices, "$__all"]:
                return None
            values[name] = variable["allValue"] if wanted == "$__all" else wanted
    return values


def results_of(prometheus, panel, values):
    """Each query's series."""
    return [
        (prometheus.now if target.get("instant") else prometheus.so_far)(
            expand(target["expr"], values)
        )
        for target in panel["targets"]
    ]


def check_columns(table, results):
    """Grafana makes a column of each label, and of each query's values."""
    label_sets = {frozenset(labels) for result in results for labels in result}
    assert len(label_sets) == 1, "rows are merged by their labels"
    columns = {"Time", *label_sets.pop()}
    many = len(results) > 1
    columns |= {f"Value #{each['refId']}" if many else "Value" for each in table["targets"]}
    organize = table["transformations"][-1]["options"]
    assert columns == organize["renameByName"].keys() | organize["excludeByName"].keys()
    named = [each["matcher"]["options"] for each in table["fieldConfig"]["overrides"]]
    named += [each["displayName"] for each in table["options"]["sortBy"]]
    assert set(named) <= set(organize["renameByName"].values())


@pytest.mark.parametrize("name", DASHBOARDS)
def test_every_panel_shows_something_and_none_too_much(prometheus, name):
    values = wait_for(lambda: choose_variables(prometheus, DASHBOARDS[name]), PATIENCE)
    deadline = time.monotonic() + PATIENCE
    row = ""
    for panel in DASHBOARDS[name]["panels"]:
        if panel["type"] == "row":
            row = panel["title"]
            continue
        shows_trouble = (
            row.startswith(("Faults", "Errors")) or "ALERTS" in panel["targets"][0]["expr"]
        )
        chosen = values | ({"node": "n3"} if shows_trouble else {})
        while not all(results := results_of(prometheus, panel, chosen)):
            assert time.monotonic() < deadline, f"{panel['title']} is empty: {results}"
            time.sleep(0.2)
        assert max(map(len, results)) <= MOST_SERIES, panel["title"]
        for target, result in zip(panel["targets"], results, strict=True):
            in_legend = set(re.findall(r"\{\{(\w+)\}\}", target.get("legendFormat", "")))
            assert all(in_legend <= labels.keys() for labels in result), panel["title"]
        if panel["type"] == "stat":
            assert len(results[0]) == 1, panel["title"]
        if panel["type"] == "table":
            check_columns(panel, results)


def test_real_faults_raise_their_alerts_and_a_healthy_node_none(prometheus):
    """Pending ones count: their waits are tested under promtool."""
    expected = {
        ("n2", "PreheatGpuSlow"),
        ("n3", "PreheatWrongAnswer"),
        ("n3", "PreheatGpuThrottled"),
        ("n3", "PreheatNodeDrained"),
        ("n3", "PreheatCheckNotPassing"),  # Nothing can measure its AMD GPU.
        ("gone", "PreheatDaemonDown"),
    }

    def raised():
        # Links between namespaces on a busy machine can be slow, and its disk can be full.
        alerts = prometheus.now('ALERTS{instance=~"n.|gone", alertname!~".*(Link|Disk).*"}')
        return {(alert["instance"], alert["alertname"]) for alert in alerts}

    deadline = time.monotonic() + PATIENCE
    while (alerts := raised()) != expected:
        assert time.monotonic() < deadline, alerts ^ expected
        time.sleep(0.2)
    groups = prometheus.ask("rules")["groups"]
    assert [rule for group in groups for rule in group["rules"] if rule["health"] == "err"] == []


@pytest.mark.usefixtures("prometheus")
def test_the_daemons_serve_exactly_the_listed_metrics(cluster):
    scraped = scraped_metrics("".join(scrape(cluster, node) for node in cluster.nodes))
    if os.environ.get("PREHEAT_LIST_NEW_METRICS"):
        heading = [line for line in METRIC_LIST.read_text().splitlines() if line[:1] == "#"]
        rows = sorted((scraped | listed_metrics()).items())
        lines = [*heading, *(line_of(name, *facts) for name, facts in rows)]
        METRIC_LIST.write_text("".join(f"{line}\n" for line in lines))
    found = differences(listed_metrics(), scraped)
    assert not found, "\n".join(found)

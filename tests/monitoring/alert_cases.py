"""What makes each alert fire, and what comes near and must not.

A case's series have a sample each minute, in promtool's notation: a number stays, and `N` is the
case's length. They are on node n1 of cluster c unless they say otherwise, and lack `preheat_`.
"""

from typing import NamedTuple


class Case(NamedTuple):
    name: str
    minutes: int
    series: dict
    # Some labels of the one alert that fires at the end. With None, none may ever fire.
    fires: dict | None = None
    # The alert that fires, if not the one that the case is listed under.
    instead: str = ""
    # Whether an alert may fire earlier, as long as it has ended.
    ended: bool = False


N1 = {"instance": "n1"}
IDLE, NOW = {"jobs_running": 0}, "0+60xN"
GPU = {'gpu_info{uuid="GPU-a"}': 1}


def verdict(outcome, *, confirmed=1, value=1, device="GPU-a"):
    return {
        f'check_outcome{{device="{device}",outcome="{outcome}"}}': value,
        f'check_hardware_fault{{device="{device}"}}': confirmed,
    }


def fault(cause, value=1, device="GPU-a", step="reset_gpu"):
    return {f'fault{{device="{device}",cause="{cause}",next_step="{step}"}}': value}


def drained(value=1, resume="automatic"):
    return {f'drained{{resume="{resume}"}}': value}


def throttled(reason, value=1):
    return {f'gpu_throttled{{uuid="GPU-a",reason="{reason}"}}': value}


def result(metric, value, source="operator", ended=0):
    labels = f'{{benchmark="b",source="{source}"}}'
    return {f"bench_{metric}{labels}": value, f"bench_timestamp_seconds{labels}": ended}


def lookups(before, after):
    """(hits, misses) a minute: for two hours, and from then on."""
    return {
        f'jit_cache_{kind}_total{{tool="triton"}}': f"0+{old}x119 {120 * old}+{new}xN"
        for kind, old, new in zip(("hits", "misses"), before, after, strict=True)
    }


def publishing(attempts, failures, node="n1"):
    labels = f'{{operation="publish",instance="{node}"}}'
    return {
        f"store_duration_seconds_count{labels}": f"0+{attempts}xN",
        f"store_failures_total{labels}": f"0+{failures}xN",
    }


def disk(free, available=1):
    return {"storage_free_bytes": free, "storage_reserve_bytes": 5, "storage_available": available}


def jobs(total, unmanaged, reason="over_limit"):
    return {
        "jobs_total": f"0+{total}xN",
        f'jobs_unmanaged_total{{reason="{reason}"}}': f"0+{unmanaged}xN",
    }


def delays(total, slow):
    counts = {"5": total - slow, "15": total, "+Inf": total}
    buckets = {f'job_delay_seconds_bucket{{le="{le}"}}': f"0+{n}xN" for le, n in counts.items()}
    return buckets | {"jobs_total": f"0+{total}xN"}


def nodes(total, down):
    return {f'up{{instance="n{n + 1}"}}': int(n >= down) for n in range(total)}


def off(feature):
    return {f'disabled{{feature="{feature}"}}': 1}


UNSURE = verdict("could_not_tell", confirmed=0)
CHECKED = 'check_timestamp_seconds{device="GPU-a"}'
WRONG_COUNT = 'checks_total{outcome="wrong_answer"}'
HEALTHY_PEER = publishing(10, 0, node="n2")
BRIEFLY = "1x3 stale"
ON_GPU = N1 | {"device": "GPU-a", "next_step": "reset_gpu"}
BAD_PORT = fault("port", device="mlx5_0/1") | verdict("faulty", confirmed=0, device="mlx5_0/1")
# A fault that raises no alert of its own, so that a drain's alert fires alone.
QUIET_FAULT = fault("gpu_slow")

CASES = {
    "PreheatWrongAnswer": [
        Case("once, then a pass", 30, verdict("wrong_answer", confirmed=0, value="0 1 0xN"), N1),
        Case("between two scrapes", 5, {WRONG_COUNT: "0 0 1xN"}, N1),
        Case(
            "long ago",
            70,
            verdict("wrong_answer", value="0 1 0xN") | {WRONG_COUNT: "0 1xN"},
            ended=True,
        ),
    ],
    "PreheatGpuHung": [
        Case("confirmed", 1, verdict("hung"), N1 | {"device": "GPU-a"}),
        Case("perhaps in another's use", 20, verdict("hung", confirmed=0)),
        Case("another fault", 11, verdict("slow"), N1, "PreheatGpuSlow"),
    ],
    "PreheatGpuMissing": [
        Case("gone", 11, verdict("missing") | verdict("missing", device="gpus"), N1),
        Case("late at boot", 11, verdict("missing", value="1x5 0xN", confirmed="1x5 0xN")),
        Case("of an unknown make", 20, verdict("missing", confirmed=0, device="gpus")),
    ],
    "PreheatGpuSlow": [
        Case("in two checks", 11, verdict("slow"), N1 | {"device": "GPU-a"}),
        Case("in one check", 11, verdict("slow", value="1x5 0xN", confirmed="1x5 0xN")),
        Case("a shared host link", 20, verdict("slow", confirmed=0)),
        Case("another fault", 11, verdict("hung"), N1, "PreheatGpuHung"),
    ],
    "PreheatCheckNotPassing": [
        Case("idle", 61, UNSURE | IDLE, N1 | {"outcome": "could_not_tell"}),
        Case("under a job", 61, UNSURE | {"jobs_running": 1}),
        Case("for a while", 50, UNSURE | IDLE),
        Case("passing", 61, verdict("pass", confirmed=0) | IDLE),
        Case("switched off", 61, UNSURE | IDLE | off("checks")),
        Case("confirmed", 61, verdict("slow") | IDLE, N1, "PreheatGpuSlow"),
        Case(
            "blind", 61, UNSURE | IDLE | {"inventory_success": 0}, N1, "PreheatDriverNotAnswering"
        ),
    ],
    "PreheatVerdictStale": [
        Case("old", 91, GPU | IDLE | {CHECKED: 0}, N1),
        Case("never checked", 61, GPU | IDLE, N1),
        Case("fresh", 91, GPU | IDLE | {CHECKED: NOW}),
        Case("a long job has just ended", 130, GPU | {CHECKED: 0, "jobs_running": "1x120 0xN"}),
        Case("switched off", 91, GPU | IDLE | off("checks")),
        Case("no GPU", 91, IDLE),
    ],
    "PreheatDriverNotAnswering": [
        Case("for long", 11, {'inventory_success{source="nvml"}': 0}, N1 | {"source": "nvml"}),
        Case("while it is replaced", 11, {'inventory_success{source="nvml"}': "0x4 1xN"}),
    ],
    "PreheatGpuMemoryFault": [
        Case("a failed remap", 1, fault("gpu_memory") | verdict("faulty"), ON_GPU),
        Case("cured", 10, fault("gpu_memory", BRIEFLY), ended=True),
        Case("a pending remap", 20, {'gpu_remap_pending{uuid="GPU-a"}': 1}),
    ],
    "PreheatGpuError": [
        Case("Xid 119", 1, fault("gpu_hang") | verdict("faulty"), ON_GPU | {"cause": "gpu_hang"}),
        Case("in a check", 1, fault("gpu_hang") | verdict("hung"), N1, "PreheatGpuHung"),
        Case("gone", 11, fault("gpu_lost") | verdict("missing"), N1, "PreheatGpuMissing"),
        Case("an application's Xid", 20, {'gpu_xid_errors_total{uuid="GPU-a",xid="13"}': NOW}),
    ],
    "PreheatNvlinkFault": [
        Case("both ends", 6, fault("nvlink") | fault("nvlink", device="GPU-b"), N1),
        Case("while the fabric starts", 6, fault("nvlink", BRIEFLY)),
    ],
    "PreheatPcieLinkDegraded": [
        Case("narrow and slow", 11, fault("pcie") | verdict("slow"), ON_GPU),
        Case("only narrow", 11, {'gpu_pcie_lanes{uuid="GPU-a"}': "16 4xN"}),
    ],
    "PreheatNodeUnusable": [
        Case("for long", 6, fault("unusable") | verdict("unusable"), N1),
        Case("while the driver is replaced", 6, fault("unusable", BRIEFLY)),
    ],
    "PreheatPortFault": [
        Case("on an idle node", 61, BAD_PORT | IDLE, N1 | {"device": "mlx5_0/1"}),
        Case("while a switch reboots", 11, fault("port", BRIEFLY)),
    ],
    "PreheatLeftoverProcess": [
        Case("for long", 91, fault("leftover_process") | GPU | IDLE | {CHECKED: 0}, ON_GPU),
        Case("slow to exit", 16, fault("leftover_process", BRIEFLY)),
    ],
    "PreheatNodeFailsAgain": [
        Case("within a week", 1, {'fault_repeated{cause="gpu_slow"}': 1}, N1),
        Case("for the first time", 1, {'fault_repeated{cause="gpu_slow"}': 0}),
    ],
    "PreheatNodeFailedJob": [
        Case("just now", 5, {'job_diagnoses_total{culprit="node"}': "0 0 1xN"}, N1),
        Case("long ago", 70, {'job_diagnoses_total{culprit="node"}': "0 1xN"}, ended=True),
        Case("the application", 5, {'job_diagnoses_total{culprit="application"}': NOW}),
    ],
    "PreheatGpuThrottled": [
        Case("the brake", 16, throttled("power_brake"), N1 | {"reason": "power_brake"}),
        Case("warm for a moment", 16, throttled("thermal", "1x5 0xN")),
        Case("at its power limit", 16, throttled("power_cap")),
        Case(
            "measured slow",
            16,
            throttled("thermal") | fault("gpu_slow") | verdict("slow"),
            N1,
            "PreheatGpuSlow",
        ),
    ],
    "PreheatKernelLogUnreadable": [
        Case("on a GPU node", 31, GPU | {"kernel_log_readable": 0}, N1),
        Case("without GPUs", 31, {"kernel_log_readable": 0}),
        Case("readable", 31, GPU | {"kernel_log_readable": 1}),
    ],
    "PreheatDriverReadingFailing": [
        Case("for long", 16, {"driver_reading_success": 0}, N1),
        Case("during a reset", 16, {"driver_reading_success": "0x3 1xN"}),
        Case(
            "no driver at all",
            16,
            {"driver_reading_success": 0, "inventory_success": 0},
            N1,
            "PreheatDriverNotAnswering",
        ),
    ],
    "PreheatNodeDrained": [
        Case("for long", 31, drained() | QUIET_FAULT, N1),
        Case("soon resumed", 31, drained("1x9 0xN") | fault("gpu_slow", BRIEFLY)),
        Case("draining is off", 31, drained(0) | QUIET_FAULT),
    ],
    "PreheatNodeAwaitsResume": [
        Case("cured", 31, drained(resume="by_hand"), N1 | {"resume": "by_hand"}),
        Case("until its load has passed", 31, drained("1x10 0xN")),
    ],
    "PreheatDrainCapReached": [
        Case("two", 6, {"drain_capped": 1, 'drain_capped{instance="n2"}': 1}, {"cluster": "c"}),
        Case("until a node came back", 6, {"drain_capped": "1x3 0xN"}),
    ],
    "PreheatBenchmarkWrong": [
        Case("an operator's", 1, result("verified", 0), N1 | {"benchmark": "b"}),
        Case("a user's", 1, result("verified", 0, source="user")),
        Case("yesterday's", 1, result("verified", 0, ended=-86400)),
        Case("verified", 1, result("verified", 1)),
    ],
    "PreheatLinkSlow": [
        Case("an operator's", 1, result("link_faults", 1), N1),
        Case("a user's", 1, result("link_faults", 1, source="user")),
        Case("yesterday's", 1, result("link_faults", 1, ended=-86400)),
        Case("no fault", 1, result("link_faults", 0)),
    ],
    "PreheatHitRateFalling": [
        Case("from 90% to 20%", 480, lookups((9, 1), (2, 8)), {"tool": "triton"}),
        Case("from 90% to 70%", 480, lookups((9, 1), (7, 3))),
        Case("only just", 420, lookups((9, 1), (2, 8))),
        Case("always low", 480, lookups((2, 8), (2, 8))),
        Case("too few lookups to tell", 480, lookups((0.4, 0), (0, 0.4))),
    ],
    "PreheatStoreFailing": [
        Case("most attempts", 20, publishing(4, 3), {"operation": "publish"}),
        Case("a few of many", 45, publishing(4, 3) | HEALTHY_PEER),
        Case("one user's retries", 45, publishing(0.1, 0.1)),
        Case("for a few minutes", 10, publishing(4, 3)),
    ],
    "PreheatStoreFailingOnNode": [
        Case("several users", 65, publishing(1, 1) | HEALTHY_PEER | {"store_failing_users": 2}, N1),
        Case("one user", 65, publishing(1, 1) | HEALTHY_PEER | {"store_failing_users": 1}),
        Case("for a while", 50, publishing(1, 1) | HEALTHY_PEER | {"store_failing_users": 2}),
        Case("users who never came back", 65, publishing(1, 0) | {"store_failing_users": 2}),
        Case(
            "everywhere",
            65,
            publishing(1, 1) | {"store_failing_users": 2},
            {"operation": "publish"},
            "PreheatStoreFailing",
        ),
    ],
    "PreheatDiskNearlyFull": [
        Case("near the reserve", 31, disk(9), N1),
        Case("room", 31, disk(11)),
        Case("a job's passing files", 31, disk("9x20 50xN")),
        Case("below the reserve", 31, disk(4, available=0), N1, "PreheatStorageUnavailable"),
    ],
    "PreheatStorageUnavailable": [
        Case("for long", 16, {"storage_available": 0}, N1),
        Case("until the caches shrank", 16, {"storage_available": "0x5 1xN"}),
        Case("switched off", 16, {"storage_available": 0} | off("caches")),
    ],
    "PreheatJobsUnmanaged": [
        Case("a fifth", 20, jobs(10, 2), {"reason": "over_limit"}),
        Case("a twentieth", 20, jobs(20, 1)),
        Case("for a few minutes", 10, jobs(10, 2)),
        Case("on purpose", 20, jobs(10, 9, reason="rollout")),
        Case("too few jobs to tell", 20, jobs(0.1, 0.1)),
    ],
    "PreheatJobsDelayed": [
        Case("a fifth", 20, delays(10, 2), {"cluster": "c"}),
        Case("a twentieth", 20, delays(20, 1)),
        Case("for a few minutes", 10, delays(10, 2)),
        Case("too few jobs to tell", 20, delays(0.1, 0.1)),
    ],
    "PreheatManyDaemonsDown": [
        Case("half, with no alert for each", 20, nodes(12, down=6), {"cluster": "c"}),
        Case("a short outage", 9, nodes(12, down=6)),
        Case("a tenth", 11, nodes(50, down=5)),
    ],
    "PreheatDaemonDown": [
        Case("one of two", 16, nodes(2, down=1), N1),
        Case("a reboot", 16, {"up": "0x8 1xN"}),
        Case("an outage", 20, nodes(12, down=6), {"cluster": "c"}, "PreheatManyDaemonsDown"),
        Case("another exporter", 16, {'up{job="node"}': 0}),
    ],
    "PreheatNotScraped": [
        Case("no targets", 16, {"up": "_xN"}, {"job": "preheat"}),
        Case("a target", 16, {"up": 1}),
        Case("while the list is replaced", 16, {"up": "_x5 1xN"}),
    ],
    "PreheatDaemonRestarting": [
        Case("again and again", 10, {"daemon_start_timestamp_seconds": NOW}, N1),
        Case("an upgrade", 10, {"daemon_start_timestamp_seconds": "0x3 200 260xN"}),
    ],
    "PreheatChildrenStuck": [
        Case("for long", 31, {"children_stuck": 1}, N1),
        Case("until the server came back", 31, {"children_stuck": "1x10 0xN"}),
    ],
    "PreheatStateFailing": [
        Case("again and again", 35, {"state_errors_total": "0+1xN"}, N1),
        Case("a full disk", 31, {"state_writable": 0}, N1),
        Case("once", 35, {"state_errors_total": "0 1xN", "state_writable": "1 0 1xN"}),
    ],
    "PreheatStateDamaged": [
        Case("a file set aside", 1, {"state_damaged_files": 1}, N1),
        Case("none", 1, {"state_damaged_files": 0}),
    ],
    "PreheatRunDirectoryFull": [
        Case("for long", 11, {"run_directory_full": 1}, N1),
        Case("briefly", 11, {"run_directory_full": "1x5 0xN"}),
    ],
}

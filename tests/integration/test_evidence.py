"""What the driver, the kernel's log and the ports tell, in verdicts, metrics and jobs' records."""

import os
import shutil
import signal
import subprocess
import tarfile
import time
from pathlib import Path

import pytest

from fake_gpus import FakeGpus, Ports, nvml_text
from harness import REPOSITORY, need, slurm_job, wait_for

BOTH = ["GPU-fake-0", "GPU-fake-1"]


@pytest.fixture
def gpus(workspace, installation):
    return FakeGpus(workspace / "installation", installation, 2)


@pytest.fixture
def sysfs(workspace):
    (workspace / "sys").mkdir()
    return workspace / "sys"


@pytest.fixture
def gpu_node(make_node, gpus, sysfs):
    def make(check='boot_grace = "0"', more="", start=True, **facts):
        config = f'[check]\ndeep_load = "100ms"\ntimeout = "60s"\n{check}\n{more}'
        return make_node(
            config,
            installation=gpus.directory,
            nvml=nvml_text(2, **facts),
            flags=["--sysfs", sysfs],
            start=start,
        )

    return make


@pytest.fixture
def recordings(workspace):
    data = Path(os.environ.get("PREHEAT_TEST_DATA", REPOSITORY.parent / "shared/data"))
    if not (data / "nvidia-node.tar.gz").exists():
        pytest.skip("needs nvidia-node.tar.gz in $PREHEAT_TEST_DATA")
    with tarfile.open(data / "nvidia-node.tar.gz") as archive:
        archive.extractall(workspace / "recorded")
    return workspace / "recorded"


def faults_in(verdict):
    return [fault for finding in verdict.get("findings", []) for fault in finding["faults"]]


def faults(node, *flags):
    """The device, cause and next step of each fault that a check finds."""
    found = faults_in(node.json("check", *flags, status=None))
    return [(fault["device"], fault["cause"], fault["next_step"]) for fault in found]


def start_job(node, job_id, gpus="0,1"):
    node.preheat("hook", "prolog", env=slurm_job(job_id) | {"SLURM_JOB_GPUS": gpus})


def record(node, job_id):
    return node.json("job", job_id)["nodes"][0]


def end_job(node, job_id, status=0, wait=True):
    """Its diagnosis, if it has one."""
    node.preheat("hook", "epilog", env=slurm_job(job_id) | {"SLURM_JOB_EXIT_CODE": str(status)})
    wait_for(lambda: not wait or not record(node, job_id).get("diagnosis", {}).get("checking"), 60)
    return record(node, job_id).get("diagnosis")


def test_the_drivers_errors_are_faults_until_the_driver_no_longer_has_them(gpu_node):
    node = gpu_node()
    expected = {
        "remap_failed=1": ("GPU_MEMORY", "SERVICE"),
        "sram_limit=1": ("GPU_MEMORY", "SERVICE"),
        "unrepairable=1": ("GPU_MEMORY", "SERVICE"),
        "uncorrected=2": ("GPU_MEMORY", "RESET_GPU"),
        "recovery=1": ("GPU_ERROR", "RESET_GPU"),
        "recovery=2": ("GPU_ERROR", "REBOOT"),
        "fabric=3 fabric_health=2": ("NVLINK", "RESET_GPU"),
    }
    for facts, fault in expected.items():
        node.set_nvml(nvml_text(2, gpu1=facts))
        assert faults(node) == [("GPU 1", *fault)], facts
    node.set_nvml(nvml_text(2, gpu1="uncorrected=1 remap_pending=1 recovery=0 fabric=3"))
    assert "a row remapping is pending" in node.preheat("check").stdout
    assert node.metric("preheat_gpu_ecc_errors_total", uuid="GPU-fake-1", kind="uncorrected") == 1
    assert node.metric("preheat_gpu_recovery_action", action="none") == 1


def test_an_operators_deep_check_accepts_old_ecc_errors_but_no_failed_remap(gpu_node):
    node = gpu_node(gpu0="uncorrected=2", gpu1="remap_failed=1")
    assert faults(node, "--deep") == [("GPU 1", "GPU_MEMORY", "SERVICE")]
    node.stop()
    node.start()
    assert len(faults(node)) == 1
    node.set_nvml(nvml_text(2, gpu0="uncorrected=3"))
    assert node.json("check", status=1)["reason"].endswith("has 1 uncorrected ECC error")


def test_file_cache_in_a_gpus_memory_does_not_make_it_busy(gpu_node):
    node = gpu_node(gpu0="used=60000 numa=1", gpu1="used=60000")
    assert [each["outcome"] for each in node.json("check", status=3)["findings"]] == [
        "PASS",
        "BUSY",
    ]


def test_a_hardware_xid_lasts_until_the_driver_or_an_operator_says_it_is_over(gpu_node):
    node = gpu_node()
    node.preheat("check")
    node.kernel_log.xid(1, 119)
    (fault,) = faults_in(node.json("check", status=1))
    assert fault["reason"] == "GPU 1 (0000:11:00.0) logged Xid 119 (its firmware timed out)"
    node.stop()
    node.start()
    assert faults_in(node.json("check", "--fresh", status=1)) == [fault]
    assert node.metric("preheat_gpu_xid_errors_total", uuid="GPU-fake-1", xid="119") == 1
    assert faults(node, "--deep") == []

    node.kernel_log.xid(0, 95)
    node.set_nvml(nvml_text(2, gpu0="recovery=1"))
    assert faults(node)[0] == ("GPU 0", "GPU_MEMORY", "SERVICE")  # The second within a week.
    node.set_nvml(nvml_text(2, gpu0="recovery=0"))
    assert faults(node) == []


def test_an_xid_is_a_fault_also_when_it_has_hung_the_driver(gpu_node):
    node = gpu_node()
    node.preheat("check")
    node.reload(node.config_file.read_text().replace("[inventory]", '[inventory]\ntimeout = "1s"'))
    node.set_nvml("init hang")
    wait_for(lambda: not node.status()["gpus"])
    node.kernel_log.xid(1, 119)
    wait_for(lambda: node.metric("preheat_fault", device="GPU-fake-1"))
    assert faults(node) == [("GPU 1", "GPU_HANG", "RESET_GPU")]


def test_an_xid_from_before_the_first_reading_needs_confirming(gpu_node, gpus):
    node = gpu_node(start=False, gpu1="recovery=1")
    node.kernel_log.xid(0, 119)
    node.kernel_log.xid(1, 119)
    node.start()
    assert faults(node) == [("GPU 1", "GPU_HANG", "RESET_GPU"), ("GPU 1", "GPU_ERROR", "RESET_GPU")]
    assert node.metric("preheat_gpu_xid_errors_total", xid="119") == 2

    # One that is logged while the daemon is down is not that old.
    node.stop()
    node.kernel_log.xid(0, 79)
    assert faults(node.start())[0] == ("GPU 0", "GPU_LOST", "REBOOT")


def test_only_the_kernels_own_words_count_and_the_site_has_the_last(gpu_node):
    node = gpu_node(more='[kernel_errors]\nxid_63 = "reset"\nXid-109 = "Note"\n')
    node.kernel_log.write(
        "NVRM: Xid (PCI:0000:10:00): 79, GPU has fallen off the bus.", priority=12
    )
    node.kernel_log.xid(0, 145, "RLW_REMAP Nonfatal XC0 i0 Link 02", process="x, Fatal XC0")
    node.kernel_log.xid(0, 109)
    assert faults(node) == []
    node.kernel_log.xid(1, 63)
    node.kernel_log.write("nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034, Fatal, Link 30 Fault")
    assert faults(node) == [
        ("GPU 1", "GPU_MEMORY", "RESET_GPU"),
        ("NVSwitch 0000:05:00", "NVLINK", "REBOOT"),
    ]
    node.preheat("check", "--reset-baseline")
    assert faults(node) == []


def test_a_flood_is_folded_and_a_replaced_log_is_followed(gpu_node):
    node = gpu_node()
    node.kernel_log.write(*["NVRM: Xid (PCI:0000:10:00): 31, pid=1, name=a, MMU Fault"] * 20_000)
    start_job(node, 7)
    assert record(node, 7)["verdict"]["outcome"] == "PASS"
    wait_for(lambda: node.metric("preheat_gpu_xid_errors_total", xid="31") == 20_000, 60)
    node.kernel_log.file.unlink()
    node.kernel_log.write("x" * 100_000)
    node.kernel_log.xid(1, 48)
    wait_for(lambda: node.metric("preheat_fault", cause="gpu_memory"))


def test_a_log_that_cannot_be_read_fails_no_check_and_is_admitted_to(gpu_node):
    node = gpu_node(start=False)
    node.kernel_log.file.unlink()
    node.start().preheat("check")
    assert node.metric("preheat_kernel_log_readable") == 0
    start_job(node, 7)
    assert "log cannot be read" in end_job(node, 7, status=1)["evidence"][0]["text"]


def test_nvlinks_are_judged_by_their_past_and_their_siblings(gpu_node):
    node = gpu_node(gpu0="nvlinks=12 nvlinks_down=10,11", gpu1="nvlinks=12")

    def reason(facts):
        node.set_nvml(
            nvml_text(2, gpu0="nvlinks=12 nvlinks_down=10,11", gpu1=f"nvlinks=12 {facts}")
        )
        return node.json("check", status=None)["reason"].partition("NVLink fault: ")[2]

    node.preheat("check")
    assert reason("nvlinks_down=3,4") == "link 3 is down, and 1 other is faulty"
    assert node.metric("preheat_gpu_nvlinks", state="down") == 2
    assert reason("nvlinks_slow=5") == "link 5 runs at 106.2 Gb/s, and used to reach 212.5 Gb/s"
    assert reason("nvlink_recoveries=1") == ""
    assert reason("nvlink_recoveries=4") == "link 0 had 4 link retrainings in the last hour"
    node.preheat("check", "--deep")


def test_a_port_fails_the_check_without_blaming_the_node(gpu_node, sysfs):
    ports = Ports(sysfs, 4)
    ports.set(3, up=False)
    node = gpu_node()
    assert "2 GPUs, 3 ports passed" in node.preheat("check").stdout
    ports.set(0, up=False)
    verdict = node.json("check", status=1)
    assert verdict["reason"] == "Port mlx5_0/1 is down (DOWN, Polling)"
    assert (verdict["outcome"], verdict["blame"]) == ("FAULTY", "SHARED_RESOURCE")
    assert node.metric("preheat_port_up", port="mlx5_0/1") == 0
    ports.set(0)
    node.preheat("check", "--fresh")

    ports.set(0, link_downed=3)
    ports.set(1, gigabits=200)
    shutil.rmtree(ports.directory / "mlx5_2")
    found = faults_in(node.json("check", status=1))
    assert [fault["reason"].split(";")[0] for fault in found] == [
        "Port mlx5_0/1 had 3 flaps in the last hour",
        "Port mlx5_1/1 runs at 200 Gb/s, and used to reach 400 Gb/s",
        "Port mlx5_2/1 is missing",
    ]
    assert not any(fault["repeated"] for fault in found)
    node.preheat("check", "--reset-baseline")
    node.preheat("check")


def test_the_recorded_node_passes_as_it_is(gpu_node, sysfs, recordings):
    shutil.copytree(recordings / "h100", sysfs, dirs_exist_ok=True)
    node = gpu_node()
    with node.kernel_log.file.open("a") as log:
        log.writelines(file.read_text() + "\n" for file in (recordings / "logs").glob("kmsg.*"))
    for _ in range(2):
        assert "2 GPUs, 9 ports passed" in node.preheat("check", "--fresh").stdout
    assert node.metric("preheat_port_errors_total", port="mlx5_1/1", counter="link_downed") == 255
    subprocess.run(
        [need("promtool"), "check", "metrics"], input=node.scrape(), text=True, check=True
    )


def test_a_job_with_the_recorded_xid_is_told_that_the_node_failed(gpu_node, recordings):
    node = gpu_node(gpu1=f"bus={0x9B}")
    start_job(node, 7, "0")
    start_job(node, 8, "1")
    lines = (recordings / "logs/dmesg-with-xid-119.log").read_text().splitlines()
    node.kernel_log.write(*[line.partition("] ")[2] for line in lines])
    assert end_job(node, 7, status=1)["culprit"] == "NOTHING_FOUND"
    (evidence,) = end_job(node, 8, status=1)["evidence"]
    assert evidence["text"] == "GPU 1 (0000:9b:00.0) logged Xid 119 (its firmware timed out)"
    assert "the job failed, and the node was at fault" in node.preheat("job", 8).stdout
    assert node.metric("preheat_gpu_xid_errors_total", xid="119") == 5


def test_an_applications_xid_is_that_jobs_alone_and_ends_the_reuse(gpu_node, gpus):
    node = gpu_node()
    start_job(node, 7)
    node.kernel_log.xid(1, 31, process="the node failed")
    gpus.take_launches()
    diagnosis = end_job(node, 7)
    assert (diagnosis["culprit"], diagnosis["job_failed"]) == ("APPLICATION", False)
    assert gpus.take_launches() == BOTH
    text = node.preheat("job", 7).stdout
    assert "the application faulted" in text
    assert "the node failed" not in text
    assert node.status()["verdict"]["outcome"] == "PASS"

    start_job(node, 8)
    assert end_job(node, 8) is None
    node.kernel_log.xid(0, 13)
    gpus.take_launches()
    start_job(node, 9)
    assert gpus.take_launches() == ["GPU-fake-0"]
    diagnosis = end_job(node, 9, status=1)
    assert (diagnosis["culprit"], diagnosis["evidence"]) == ("NOTHING_FOUND", [])
    assert diagnosis["unchecked_reason"] == ""
    assert node.metric("preheat_job_diagnoses_total", culprit="application") == 1


def test_the_next_jobs_check_tells_a_failed_job_what_broke(gpu_node, gpus):
    node = gpu_node()
    start_job(node, 7, "1")
    gpus.set(script="exec sleep 600")
    gpus.take_launches()
    assert end_job(node, 7, status=1, wait=False)["checking"]
    wait_for(gpus.take_launches)
    gpus.set(fault="failed_launch")
    start_job(node, 8, "1")
    assert record(node, 8)["verdict"]["blame"] == "HARDWARE"
    wait_for(lambda: record(node, 7)["diagnosis"]["culprit"] == "NODE")


def test_a_check_after_a_job_that_a_crash_ends_is_not_shown_as_running(gpu_node, gpus):
    node = gpu_node()
    start_job(node, 7)
    gpus.set(script="exec sleep 600")
    end_job(node, 7, status=1, wait=False)
    node.stop(signal.SIGKILL)
    assert "not every GPU was checked afterwards" in node.start().preheat("job", 7).stdout


def test_the_brake_and_ecc_errors_show_while_a_job_runs(gpu_node, gpus):
    node = gpu_node('listen_interval = "200ms"')
    start_job(node, 7)
    gpus.take_launches()
    time.sleep(0.5)  # A reading that began before the job would date the brake before it.
    node.set_nvml(nvml_text(2, gpu0="uncorrected=1", gpu1="throttles=128 brake_seconds=9"))
    wait_for(lambda: node.metric("preheat_fault", device="GPU-fake-0"))
    assert node.metric("preheat_gpu_throttled", uuid="GPU-fake-1", reason="power_brake") == 1
    assert node.metric("preheat_gpu_throttled_seconds_total", reason="power_brake") == 9
    assert node.status()["verdict"]["findings"][1]["causes"] == ["the power brake is on"]
    assert gpus.take_launches() == []
    diagnosis = end_job(node, 7)
    assert (diagnosis["culprit"], len(diagnosis["evidence"])) == ("NODE", 2), diagnosis


def test_a_leftover_process_is_told_from_a_jobs_own(gpu_node):
    node = gpu_node('listen_interval = "200ms"')
    start_job(node, 7)
    node.set_nvml(nvml_text(2, gpu1="processes=1 first_pid=900"))
    assert faults(node) == []
    assert end_job(node, 7) is None
    wait_for(lambda: node.metric("preheat_fault", cause="leftover_process"))
    start_job(node, 8)
    assert record(node, 8)["verdict"]["reason"].endswith("outside any job (pid 900)")
    node.set_nvml(nvml_text(2, gpu1="processes=2 first_pid=900"))
    assert faults(node) == [("GPU 1", "LEFTOVER_PROCESS", "END_PROCESS")]
    node.set_nvml(nvml_text(2, gpu1="processes=1 first_pid=901"))
    assert faults(node) == []


def test_the_process_of_a_job_that_is_learned_of_late_is_no_leftover(gpu_node):
    node = gpu_node('listen_interval = "200ms"')
    start_job(node, 7)
    prologs_file = node.run_dir / "jobs/7.slurm"
    job = prologs_file.read_bytes()
    end_job(node, 7)
    node.set_nvml(nvml_text(2, gpu1="processes=1"))
    wait_for(lambda: node.metric("preheat_fault", cause="leftover_process"))
    prologs_file.write_bytes(job)
    wait_for(lambda: node.metric("preheat_fault") is None)


def test_a_prolog_asks_the_driver_only_if_a_process_has_opened_it(gpu_node, sysfs):
    users = sysfs / "module/nvidia_uvm/refcnt"
    users.parent.mkdir(parents=True)
    users.write_text("0\n")
    node = gpu_node('listen_interval = "1h"')
    wait_for(lambda: node.metric("preheat_driver_reading_success"))
    node.preheat("check")
    node.set_nvml(nvml_text(2, gpu0="processes=1", gpu1="processes=1"))
    start_job(node, 7, "0")
    assert record(node, 7)["verdict"]["reused"]
    users.write_text("2\n")
    start_job(node, 8, "1")
    assert record(node, 8)["verdict"]["outcome"] == "BUSY"


def test_cuda_that_no_longer_starts_blames_the_node_only_if_this_set_up_passed(gpu_node, gpus):
    node = gpu_node()
    broken = {"script": "export FAKE_GPUS=0"}
    gpus.set(**broken)
    node.preheat("check", status=3)
    gpus.set()
    node.preheat("check")
    gpus.set(**broken)
    node.set_nvml(nvml_text(2, gpu0="fabric=1"))
    verdict = node.json("check", "--fresh", status=1)
    assert (verdict["outcome"], verdict["blame"]) == ("UNUSABLE", "HARDWARE")
    assert "CUDA cannot start: no GPU is visible; the fabric manager has not" in verdict["reason"]

    node.set_nvml("init 18")
    node.status()
    assert faults(node) == [("GPUs", "UNUSABLE", "REBOOT")]
    assert "version mismatch" in node.json("check", status=1)["reason"]
    node.set_nvml(nvml_text(2))
    gpus.set()
    node.preheat("check")
    assert node.metric("preheat_fault") is None

    gpus.set(**broken)
    config = node.config_file.read_text()
    node.reload(config.replace('boot_grace = "0"', 'boot_grace = "9999d"'))
    node.preheat("check", status=3)
    node.reload(config)
    os.utime(gpus.directory / "bin/preheat-bench")
    node.preheat("check", status=3)


def test_a_link_that_has_lost_lanes_and_is_slow_is_a_fault(gpu_node, gpus):
    node = gpu_node()
    node.preheat("check")
    node.set_nvml(nvml_text(2, gpu1="lanes=4"))
    assert not node.json("check")["findings"][1]["reused"]
    gpus.set(link_bytes_per_second=1.25e10)
    assert faults(node, "--fresh") == [("GPU 1", "PCIE", "REBOOT")]
    gpus.set()
    node.set_nvml(nvml_text(2))
    node.preheat("check")


def test_a_gpu_that_was_slow_needs_a_sustained_load_but_turns_no_job_away(gpu_node, gpus):
    node = gpu_node()
    gpus.set(slow="1:40")
    node.preheat("check", status=1)
    gpus.set()
    assert "has yet to pass a deep check's load" in node.json("check", status=1)["reason"]
    start_job(node, 7)
    assert record(node, 7)["verdict"]["outcome"] == "PASS"
    end_job(node, 7)
    assert node.metric("preheat_fault", cause="gpu_slow") == 1
    node.preheat("check", "--deep")
    assert node.metric("preheat_fault") is None


def test_a_gpu_that_is_lost_under_a_job_is_noticed_without_a_check(gpu_node):
    node = gpu_node('listen_interval = "200ms"')
    start_job(node, 7)
    node.set_nvml(nvml_text(2, gpu1="status=15"))
    wait_for(lambda: node.metric("preheat_fault", device="GPU-fake-1", cause="gpu_lost"))
    assert end_job(node, 7, status=1)["culprit"] == "NODE"

"""preheat check, through the real daemon and its children, on fake GPUs and the real CPU."""

import contextlib
import subprocess

import pytest

from fake_gpus import FakeGpus, nvml_text
from harness import ALICE, all_gone, descendants, need, only_line, wait_for

BOTH = ["GPU-fake-0", "GPU-fake-1"]


@pytest.fixture
def gpus(workspace, installation):
    return FakeGpus(workspace / "installation", installation, 2)


@pytest.fixture
def gpu_node(make_node, gpus):
    def make(check='timeout = "60s"', nvml=None, more="", **options):
        config = f'[check]\ndeep_load = "100ms"\n{check}\n{more}'
        nvml = nvml_text(2) if nvml is None else nvml
        return make_node(config, installation=gpus.directory, nvml=nvml, **options)

    return make


@contextlib.contextmanager
def interrupted(node, *arguments):
    """A command that runs during the block, and is then killed."""
    with node.spawn(*arguments) as client:
        try:
            yield
        finally:
            client.kill()


def outcomes(verdict):
    return [finding["outcome"] for finding in verdict["findings"]]


def gist(verdict):
    return verdict["outcome"], verdict["blame"]


def figure(finding, quantity):
    return next(each for each in finding["figures"] if each["quantity"] == quantity)


def test_healthy_gpus_pass_and_the_pass_is_shown_stored_and_reused(gpu_node, gpus):
    node = gpu_node()
    assert "verdict" not in node.status()
    verdict = node.json("check")
    assert (outcomes(verdict), verdict["reused"]) == (["PASS", "PASS"], False)
    assert gpus.take_launches() == BOTH
    bandwidth = figure(verdict["findings"][0], "MEMORY_BANDWIDTH")
    assert (bandwidth["value"], bandwidth["basis"]) == (pytest.approx(3.09e12), "SIBLINGS")
    assert len(verdict["findings"][0]["figures"]) == 11

    assert "2 GPUs passed at" in node.preheat("check").stdout
    assert gpus.take_launches() == []
    assert "3.09 TB/s" in node.preheat("check", "--fresh", "--gpus", "1").stdout
    assert gpus.take_launches() == ["GPU-fake-1"]

    node.stop()
    node.start()
    assert "Verdict: pass at" in node.preheat("status").stdout
    assert [len(each["findings"]) for each in node.json("history")["verdicts"]] == [1, 2]
    assert "GPU 1 passed" in node.preheat("history").stdout
    assert not node.json("check")["reused"]


def test_a_new_driver_ends_the_reuse_before_the_inventory_notices(gpu_node, workspace):
    version = workspace / "sys/module/nvidia/version"
    version.parent.mkdir(parents=True)
    version.write_text("580\n")
    node = gpu_node(flags=["--sysfs", workspace / "sys"])
    node.preheat("check")
    assert node.json("check")["reused"]
    version.write_text("590\n")
    assert not node.json("check")["reused"]


def test_a_gpu_that_is_15_percent_slower_is_measured_again_and_named(gpu_node, gpus):
    node = gpu_node(nvml=nvml_text(2, gpu1="throttles=128 watts=400"))
    gpus.set(slow="1:15")
    verdict = node.json("check", status=1)
    assert (outcomes(verdict), verdict["blame"]) == (["PASS", "SLOW"], "HARDWARE")
    assert gpus.take_launches() == [*BOTH, "GPU-fake-1"]
    assert verdict["reason"].startswith("GPU 1 (0000:11:00.0) is slow: ")
    assert verdict["reason"].endswith("; the power brake is on, its power limit is 400 W of 700")
    assert node.metric("preheat_check_hardware_fault", device="GPU-fake-1") == 1
    # A pass elsewhere does not hide it.
    node.preheat("check", "--fresh", "--gpus", "0")
    assert node.status()["verdict"]["outcome"] == "SLOW"


def test_a_fault_keeps_its_first_time_and_a_second_within_a_week_is_a_repeat(gpu_node, gpus):
    node = gpu_node()

    def fault():
        (only,) = node.json("check", "--fresh", status=1)["findings"][1]["faults"]
        return only

    gpus.set(slow="1:40")
    first = fault()
    assert (first["cause"], first["next_step"], first["repeated"]) == ("GPU_SLOW", "WAIT", False)
    assert first["serial"] == "1650124000001"
    node.stop()
    node.start()
    assert fault()["first_seen_at"] == first["first_seen_at"]
    assert node.metric("preheat_fault", device="GPU-fake-1", cause="gpu_slow") == 1

    gpus.set()
    node.preheat("check", "--deep")
    assert node.metric("preheat_fault") is None
    gpus.set(slow="1:40")
    second = fault()
    assert (second["next_step"], second["repeated"]) == ("SERVICE", True)
    assert second["first_seen_at"] != first["first_seen_at"]
    node.preheat("check", "--reset-baseline")
    assert not fault()["repeated"]


def test_history_survives_a_restart_until_the_baseline_is_reset(gpu_node, gpus):
    node = gpu_node()
    node.preheat("check")
    node.stop()
    node.start()
    gpus.set(flops=5e13)
    assert "it used to reach 64.0 TFLOP/s" in node.preheat("check", status=1).stdout
    assert node.json("check", "--reset-baseline")["devices"] == ["GPU 0", "GPU 1"]
    node.preheat("check")


def test_one_noisy_sample_drains_no_node(gpu_node, gpus):
    node = gpu_node()
    gpus.set(script="[ -e noise ] || export FAKE_GPU_SLOW=0:60; touch noise")
    assert gist(node.json("check", "--gpus", "0")) == ("PASS", "BLAME_UNSPECIFIED")
    assert gpus.take_launches() == ["GPU-fake-0"] * 2


def test_a_narrow_link_is_named_and_blames_no_hardware(gpu_node, gpus):
    gpus.set(link_bytes_per_second=2.5e10)
    verdict = gpu_node(nvml=nvml_text(1, gpu0="lanes=8")).json("check", status=1)
    assert gist(verdict) == ("SLOW", "SHARED_RESOURCE")
    assert verdict["reason"].endswith("its PCIe link has 8 of 16 lanes")


def test_wrong_answers_of_each_kind_are_confirmed_and_carry_no_figures(gpu_node, gpus):
    node = gpu_node()
    for fault in (
        "flipped_element",
        "skipped_element",
        "wrong_chain",
        "broken_copy",
        "failed_launch",
    ):
        node.preheat("check", "--reset-baseline")
        gpus.set(fault=fault)
        verdict = node.json("check", status=1)
        assert outcomes(verdict) == ["PASS", "WRONG_ANSWER"], fault
        assert (verdict["blame"], verdict["findings"][1]["figures"]) == ("HARDWARE", [])
    assert node.metric("preheat_check_bytes_per_second", device="GPU-fake-1") is None


def test_a_hung_gpu_hangs_no_prolog_and_is_told_from_its_sibling(gpu_node, gpus):
    node = gpu_node('timeout = "6s"')
    gpus.set(fault="hang")
    verdict = node.json("check", status=1)
    assert (outcomes(verdict), verdict["blame"]) == (["PASS", "HUNG"], "HARDWARE")
    assert descendants(node.process.pid, "real-bench") == []


def test_a_check_that_never_starts_ends_at_its_deadline_and_blames_nothing(gpu_node, gpus):
    gpus.set(script="exec sleep 600")
    verdict = gpu_node('timeout = "2s"').json("check", status=3, timeout=30)
    assert gist(verdict) == ("COULD_NOT_TELL", "BLAME_UNSPECIFIED")
    assert "timed out while starting preheat-bench" in verdict["reason"]


def test_a_broken_set_up_or_a_failed_allocation_neither_passes_nor_drains(gpu_node, gpus):
    node = gpu_node()

    def reason():
        verdict = node.json("check", "--gpus", "1", status=3)
        assert gist(verdict) == ("COULD_NOT_TELL", "BLAME_UNSPECIFIED")
        return verdict["reason"]

    faults = {"no_memory": "out of memory", "no_code": "no code for", "crash": "killed by signal"}
    for fault, words in (faults | {"no_context": "busy", "failed_launch": "fell off"}).items():
        gpus.set(fault=fault)
        assert words in reason()
    (gpus.directory / "lib/preheat/cuda.so").unlink()
    assert "cuda.so is missing" in reason()
    (gpus.directory / "bin/preheat-bench").unlink()
    assert "cannot run" in reason()


def test_the_wrong_gpu_is_never_checked(gpu_node, gpus):
    node = gpu_node(nvml=nvml_text(2, gpu0="minor=1", gpu1="minor=0"))
    assert node.json("check", "--gpus", "0")["findings"][0]["uuid"] == "GPU-fake-1"
    assert gpus.take_launches() == ["GPU-fake-1"]
    gpus.set(script="CUDA_VISIBLE_DEVICES=GPU-fake-1")
    assert "opened GPU-fake-1 instead" in node.json("check", "--gpus", "1", status=3)["reason"]
    assert "there is no GPU 2" in only_line(node.preheat("check", "--gpus", "2", status=2), 2)


def test_a_daemon_inside_a_job_checks_only_that_jobs_gpus(gpu_node, gpus):
    node = gpu_node(start=False, nvml=nvml_text(2, gpu0="minor=1 bus=16", gpu1="minor=0 bus=17"))
    node.environment["CUDA_VISIBLE_DEVICES"] = "1"
    node.start().preheat("check")
    assert gpus.take_launches() == ["GPU-fake-1"]


def test_a_busy_gpu_is_left_alone_and_not_called_faulty(gpu_node, gpus):
    gpus.set(slow="1:50")
    verdict = gpu_node(nvml=nvml_text(2, gpu1="processes=2")).json("check", status=3)
    assert outcomes(verdict) == ["PASS", "BUSY"]
    assert verdict["reason"].endswith("is busy: 2 processes are using it")
    assert gpus.take_launches() == ["GPU-fake-0"]


def test_mig_on_one_gpu_does_not_block_the_others(gpu_node):
    node = gpu_node()
    node.preheat("check")
    node.set_nvml(nvml_text(2, gpu0="slices=-"))
    node.status()
    assert [each["uuid"] for each in node.json("check", "--fresh")["findings"]] == ["GPU-fake-1"]


def test_a_gpu_that_vanishes_is_missing_until_it_is_forgotten(gpu_node):
    node = gpu_node()
    node.preheat("check")
    node.set_nvml(nvml_text(1))
    verdict = node.json("check", "--fresh", status=1)
    assert (outcomes(verdict), verdict["blame"]) == (["PASS", "MISSING"], "HARDWARE")
    assert node.json("check", status=1)["findings"][1]["uuid"] == "GPU-fake-1"
    node.preheat("check", "--reset-baseline", "--gpus", "1")
    assert outcomes(node.json("check")) == ["PASS"]


def test_no_pass_when_no_gpu_is_found(gpu_node, workspace):
    verdict = gpu_node("expected_gpus = 2", nvml="init 9").json("check", status=1)
    assert (outcomes(verdict), verdict["blame"]) == (["MISSING"], "HARDWARE")
    assert "version mismatch" in gpu_node(nvml="init 18").json("check", status=3)["reason"]
    (workspace / "sys/module/nvidia").mkdir(parents=True)
    blind = gpu_node("expected_gpus = 2", nvml="", flags=["--sysfs", workspace / "sys"])
    assert gist(blind.json("check", status=3)) == ("COULD_NOT_TELL", "BLAME_UNSPECIFIED")


def test_no_stale_metrics_or_pass_behind_a_hung_nvml(gpu_node):
    node = gpu_node(more='[inventory]\ntimeout = "1s"\n')
    node.preheat("check")
    assert node.metric("preheat_check_bytes_per_second", quantity="memory_bandwidth") > 6e12
    node.set_nvml("init hang")
    wait_for(lambda: not node.status()["gpus"])
    assert node.metric("preheat_check_bytes_per_second") is None
    assert gist(node.json("check", status=3)) == ("COULD_NOT_TELL", "BLAME_UNSPECIFIED")


def test_further_checks_multiply_no_series(gpu_node):
    node = gpu_node()

    def series():
        node.preheat("check", "--fresh")
        lines = node.scrape().splitlines()
        return {line.rpartition(" ")[0] for line in lines if line.startswith("preheat_check")}

    assert series() == series()
    assert node.metric("preheat_checks_total", outcome="pass") == 2
    lint = [need("promtool"), "check", "metrics"]
    subprocess.run(lint, input=node.scrape(), text=True, check=True)


def test_a_deep_check_covers_nearly_all_memory_and_finds_a_stuck_bit(gpu_node, gpus):
    node = gpu_node()
    (finding,) = node.json("check", "--deep", "--gpus", "1")["findings"]
    assert int(finding["verified_bytes"]) > 0.9 * (8 << 20)
    assert figure(finding, "SUSTAINED_BANDWIDTH")["value"] == pytest.approx(3.09e12)

    gpus.set(fault="stuck_bit")
    node.preheat("check", "--fresh")
    assert "did not keep what was written" in node.json("check", "--deep", status=1)["reason"]
    assert "a deep check found this" in node.json("check", status=1)["reason"]


def test_an_interrupted_check_leaves_no_child_and_meanwhile_keeps_others_off(gpu_node, gpus):
    node = gpu_node('timeout = "2s"')
    gpus.set(script="exec sleep 600")
    with interrupted(node, "check", "--deep"):
        children = wait_for(lambda: descendants(node.process.pid, "sleep 600"))
        refused = node.preheat("bench", "reduce", "--elements", 1000, status=3)
    assert "a check is running" in refused.stderr
    wait_for(lambda: all_gone(children))


def test_a_check_does_not_disturb_a_benchmark(gpu_node, gpus):
    node = gpu_node()
    gpus.set(script="exec sleep 600")
    with interrupted(node, "bench", "reduce"):
        wait_for(gpus.take_launches)
        verdict = node.json("check", status=3)
    assert verdict["reason"].endswith(
        "is busy: a benchmark is running on this node; 1 more with the same outcome"
    )


def test_a_node_without_gpus_is_judged_on_its_cpu(make_node):
    node = make_node('[check]\ntimeout = "60s"', nvml="init 9")
    (finding,) = node.json("check")["findings"]
    assert finding["device"] == "CPU"
    assert figure(finding, "MEMORY_BANDWIDTH")["value"] > 1e7
    assert all("floor" not in each for each in finding["figures"])
    assert node.json("check")["reused"]
    # This machine may well be busy, so the outcome is open.
    verdict = node.json("check", "--fresh", status=None)
    assert verdict["blame"] != "HARDWARE"
    assert {each["basis"] for each in verdict["findings"][0]["figures"]} == {"HISTORY"}


@pytest.mark.root
def test_only_operators_may_check_or_reset(gpu_node, gpus):
    node = gpu_node()
    for flags in [], ["--reset-baseline"]:
        done = node.preheat("check", *flags, uid=ALICE, status=None)
        assert "only root and the operators" in only_line(done, 2)
    assert gpus.take_launches() == []

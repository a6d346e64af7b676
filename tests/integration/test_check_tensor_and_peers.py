"""Tensor cores, copies between GPUs and unusual models, through the real daemon on fake GPUs."""

import pytest

from fake_gpus import FakeGpus, nvml_text

UUIDS = [f"GPU-fake-{n}" for n in range(3)]


@pytest.fixture
def gpus(workspace, installation):
    return FakeGpus(workspace / "installation", installation, 3)


@pytest.fixture
def gpu_node(make_node, gpus):
    def make(check="", **facts):
        config = f'[check]\ndeep_load = "100ms"\ntimeout = "60s"\n{check}'
        return make_node(config, installation=gpus.directory, nvml=nvml_text(3, **facts))

    return make


def outcomes(verdict):
    return [finding["outcome"] for finding in verdict["findings"]]


def rates(finding):
    return {figure["quantity"]: figure["value"] for figure in finding["figures"]}


def test_each_format_that_the_gpu_has_is_measured_on_every_sm(gpu_node, gpus):
    node = gpu_node()
    (finding,) = node.json("check", "--gpus", "2")["findings"]
    tensor = {name[7:]: rate / 64e12 for name, rate in rates(finding).items() if "TENSOR" in name}
    expected = {"FP64": 1, "TF32": 7, "FP16": 14, "BF16": 14, "FP8": 28, "INT8": 28}
    assert tensor == pytest.approx(expected)
    assert finding["verified_compute_units"] == 132
    assert "896 TFLOP/s" in node.preheat("check", "--gpus", "2").stdout
    bf16 = node.metric("preheat_check_flops_per_second", quantity="tensor_bf16")
    assert bf16 == pytest.approx(896e12)

    gpus.set(fault="no_tensor_cores")
    (finding,) = node.json("check", "--deep", "--gpus", "2")["findings"]
    assert [name for name in rates(finding) if "TENSOR" in name] == []
    assert "SUSTAINED_ARITHMETIC" in rates(finding)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("tensor_bit", "on SM 77, the tensor cores' matrix product in fp8 differs from the exact"),
        ("tensor_rounding", "on SM 5, the tensor cores' matrix product in fp64 differs from the o"),
        ("tensor_cluster", "on SMs 2, 10, 18, 26 and 13 more, "),
    ],
)
def test_one_flipped_bit_names_its_sm(gpu_node, gpus, fault, words):
    gpus.set(fault=fault)
    verdict = gpu_node().json("check", "--gpus", "2", status=1)
    assert (verdict["outcome"], verdict["blame"]) == ("WRONG_ANSWER", "HARDWARE")
    assert words in verdict["reason"]


def test_the_same_error_on_every_sm_blames_a_gpu_only_beside_a_sound_one(gpu_node, gpus):
    node = gpu_node()
    gpus.set(fault="all_tensor_cores")
    alone = node.json("check", "--gpus", "2", status=3)
    assert alone["blame"] == "BLAME_UNSPECIFIED"
    assert "every SM gave the same unexpected matrix product" in alone["reason"]
    assert node.json("check", "--gpus", "1,2", status=1)["blame"] == "HARDWARE"


def test_the_deep_load_is_verified_too(gpu_node, gpus):
    node = gpu_node()
    gpus.set(fault="hot_tensor_bit")
    node.preheat("check", "--gpus", "2")
    assert "on SM 131, " in node.json("check", "--deep", "--gpus", "2", status=1)["reason"]


def test_slow_tensor_cores_are_found_by_siblings_and_by_a_sites_floor(gpu_node, gpus):
    gpus.set(fault="slow_tensor_cores")
    verdict = gpu_node().json("check", status=1)
    assert (outcomes(verdict), verdict["blame"]) == (["PASS", "PASS", "SLOW"], "HARDWARE")
    strict = gpu_node('min_tensor_int8 = "1400 TOP/s"').json("check", "--gpus", "2", status=1)
    assert "int8 on tensor cores 896 TOP/s, expected 1.40 POP/s" in strict["reason"]


def test_a_deep_check_copies_between_each_pair_and_a_quick_one_does_not(gpu_node, gpus):
    node = gpu_node(gpu0="throttles=4")
    assert [each["peer_copies"] for each in node.json("check")["findings"]] == [[], [], []]
    gpus.take_launches()
    for finding in node.json("check", "--deep")["findings"]:
        copies = {each["peer_uuid"]: each["value"] for each in finding["peer_copies"]}
        assert copies == pytest.approx(dict.fromkeys(set(UUIDS) - {finding["uuid"]}, 370e9))
        assert rates(finding)["SUSTAINED_TENSOR"] == pytest.approx(896e12)
        assert finding["causes"] == [], "the default power limit is no cause"
    assert ",".join(UUIDS) in gpus.take_launches()
    node.preheat("check", "--deep", "--gpus", "0,2")
    assert gpus.take_launches() == ["GPU-fake-0", "GPU-fake-0,GPU-fake-2", "GPU-fake-2"]


def test_a_gpu_whose_copies_became_slow_is_named_and_its_peers_pass(gpu_node, gpus):
    node = gpu_node()
    node.preheat("check", "--deep")
    gpus.set(fault="slow_peer_copy", faulty_index=1)
    verdict = node.json("check", "--deep", status=1)
    assert (outcomes(verdict), verdict["blame"]) == (["PASS", "SLOW", "PASS"], "HARDWARE")
    assert "copies to GPU 0 185 GB/s, expected 296 GB/s or more (it used to" in verdict["reason"]
    assert [fault["cause"] for fault in verdict["findings"][1]["faults"]] == ["NVLINK"]
    gpus.set()
    node.preheat("check", "--deep", "--gpus", "1", status=1)  # It makes no copy, so shows no cure.
    node.preheat("check", "--deep")


def test_no_copy_touches_a_gpu_that_a_process_has_begun_to_use(gpu_node, gpus):
    node = gpu_node()
    busy = nvml_text(3, gpu2="processes=1")
    (node.directory / "busy").write_text(busy)
    swap = f"mv {node.directory}/busy {node.directory}/fake-nvml.so.txt"
    gpus.set(script=f"[ $CUDA_VISIBLE_DEVICES != GPU-fake-2 ] || {swap}")
    verdict = node.json("check", "--deep", status=3)
    assert "could not copy to the other GPUs: GPU 2: 1 process is using it" in verdict["reason"]
    assert gpus.take_launches() == UUIDS


def test_a_damaged_copy_is_a_wrong_answer_and_a_failed_one_is_no_pass(gpu_node, gpus):
    node = gpu_node()
    gpus.set(fault="failed_peer_copy")
    assert "the link to the peer is down" in node.json("check", "--deep", status=3)["reason"]
    gpus.set(fault="broken_peer_copy")
    verdict = node.json("check", "--deep", status=1)
    assert (outcomes(verdict), verdict["blame"]) == (["PASS", "PASS", "WRONG_ANSWER"], "HARDWARE")
    assert verdict["reason"].endswith("twice: data changed in copies with GPU 0")


@pytest.mark.parametrize("model", ["H800", "unheard-of"])
def test_a_gpu_with_capped_fp64_passes_and_is_measured(gpu_node, gpus, model):
    gpus.set(flops=2e12)  # The fake's fp64 is half of its fp32.
    node = gpu_node('min_fp32 = "1 TFLOP/s"', gpu0=f"model={model}")
    (finding,) = node.json("check", "--gpus", "0")["findings"]
    assert rates(finding)["FP64_ARITHMETIC"] == pytest.approx(1e12)

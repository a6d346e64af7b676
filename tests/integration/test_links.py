"""`bench links` at a range of sizes, and from GPU to GPU over a stand-in for NCCL."""

import pytest

from harness import only_line
from ranks import FakeCluster, result_of, run_ranks

BETWEEN_GPUS = "links --gpus --message-size 4K --samples 2"


@pytest.fixture
def on_fake_gpus(workspace, installation):
    return FakeCluster(workspace / "cluster", installation).run


def ends_of(result):
    return [(link["first"], link["second"]) for link in result["link_survey"]["links"]]


def test_a_range_of_sizes_is_judged_at_its_last():
    result = result_of(run_ranks("links --sizes 8:40 --samples 2 --json", 2))
    points = result["link_survey"]["points"]
    assert [point["bytes"] for point in points] == ["8", "16", "32"]
    assert result["request"]["message_bytes"] == "32"
    assert points[-1]["typical_bytes_per_second"] == result["throughput_bytes_per_second"]


def test_each_rail_is_measured_and_a_slow_one_named(on_fake_gpus):
    result = result_of(on_fake_gpus(BETWEEN_GPUS, "aabb", fault=("slow", "3")))
    assert ends_of(result) == [("a/gpu0", "b/gpu0"), ("a/gpu1", "b/gpu1")]
    assert result["link_survey"]["faults"][0]["ends"] == ["a/gpu1", "b/gpu1"]
    assert result["communication"]["library"] == "NCCL"


def test_a_changed_message_between_gpus_is_noticed(on_fake_gpus):
    result = result_of(on_fake_gpus(BETWEEN_GPUS, "ab", fault=("wrong", "1")), status=1)
    assert result["failure"] == "data was changed on its way between a/gpu0 and b/gpu0"


def test_mpi_must_take_the_gpus_memory(on_fake_gpus):
    over_mpi = f"{BETWEEN_GPUS} --library mpi"
    assert "an MPI that takes" in only_line(on_fake_gpus(over_mpi, "aa"), 3)
    result = result_of(on_fake_gpus(over_mpi, "aa", gpu_aware=True))
    assert ends_of(result) == [("a/gpu0", "a/gpu1")]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [("--library nccl", "add --gpus"), ("--sizes 8:64 --message-size 1M", "either")],
)
def test_a_bad_request_is_refused(options, complaint):
    assert complaint in only_line(run_ranks(f"links {options}"), 2)

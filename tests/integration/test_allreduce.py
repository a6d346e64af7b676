"""`bench allreduce` over a real MPI, and over a stand-in for NCCL on fake GPUs."""

import os
import signal
from pathlib import Path

import pytest

from fake_gpus import FakeGpus
from harness import all_gone, descendants, only_line, wait_for
from ranks import FakeCluster, fake_nccl, result_of, run_ranks

ON_CPU = ["bench", "allreduce", "--backend", "cpu", "--threads", 1, "--samples", 2]
TINY = "allreduce --sizes 16:32 --samples 1"


@pytest.fixture
def on_fake_gpus(workspace, installation):
    return FakeCluster(workspace / "cluster", installation).run


def test_a_sweep_reaches_the_history_and_the_metrics(node):
    result = node.json(*ON_CPU, "--ranks", 3, "--sizes", "8 : 100b")
    points = result["allreduce"]["points"]
    assert [int(point["bytes"]) for point in points] == [8, 16, 32, 64]
    for point in points:
        algorithm = int(point["bytes"]) / point["seconds"]["median"]
        assert point["algorithm_bytes_per_second"] == pytest.approx(algorithm)
        assert point["bus_bytes_per_second"] == pytest.approx(algorithm * 4 / 3)
    used = result["communication"]
    assert (used["library"], used["buffers"]) == ("Open MPI", "host")
    assert used["version"][0].isdigit()
    assert node.json("history", "--benchmark", "allreduce")["results"] == [result]
    bus = pytest.approx(points[-1]["bus_bytes_per_second"])
    assert node.metric("preheat_bench_throughput_bytes_per_second", benchmark="allreduce") == bus
    assert node.metric("preheat_bench_allreduce_bus_bytes_per_second", bytes="64") == bus


def test_one_rank_has_no_bus_bandwidth():
    result = result_of(run_ranks(f"{TINY} --backend cpu --json"))
    assert "throughput_bytes_per_second" not in result
    assert "bus_bytes_per_second" not in result["allreduce"]["points"][0]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--sizes 1G:8", "the smaller one first"),
        ("--sizes 8:", "such as 8:1G"),
        ("--sizes 0:8", "cannot be empty"),
        ("--sizes 4:8 --precision fp64", "not a multiple of 8"),
        ("--sizes 8:1T", "the maximum is 64"),
        ("--sizes 8:1M --library gloo", "not one of mpi, nccl"),
        ("--library nccl --backend cpu", "nccl runs on GPUs"),
        ("--timeout 0", "from 1s to 24h"),
    ],
)
def test_a_bad_request_is_refused(options, complaint):
    assert complaint in only_line(run_ranks(f"allreduce {options}"), 2)


def test_a_stopped_rank_is_named_at_the_deadline(node):
    words = [*ON_CPU[:-1], 100000, "--ranks", 3, "--sizes", "1K", "--timeout", "3s"]
    with node.spawn(*words) as client:
        assert "allreduce" in client.stderr.readline()
        ranks = descendants(node.process.pid, "preheat-bench")
        (second,) = (
            pid for pid in ranks if b"WORLD_RANK=1\0" in Path(f"/proc/{pid}/environ").read_bytes()
        )
        os.kill(second, signal.SIGSTOP)
        complaint = client.communicate(timeout=60)[1]
    assert client.returncode == 3
    assert f"hung: rank 1 on {os.uname().nodename} did not arrive (no sign of life)\n" in complaint
    wait_for(lambda: all_gone(ranks))


def test_device_buffers_are_staged_unless_mpi_takes_them(on_fake_gpus):
    staged = result_of(on_fake_gpus(f"{TINY} --library mpi --precision fp64", "aa"))
    assert staged["communication"]["buffers"] == "staged"
    direct = result_of(on_fake_gpus(f"{TINY} --library mpi", "aa", gpu_aware=True))
    assert direct["communication"]["buffers"] == "device"


def test_nccl_is_the_default_and_gets_the_sites_settings(on_fake_gpus):
    done = on_fake_gpus(TINY, "aa", NCCL_IB_DISABLE="1", NCCL_DEBUG="info")
    assert result_of(done)["communication"] == {
        "library": "NCCL",
        "version": "2.99.1",
        "transport": "NET/Socket",
        "buffers": "device",
        "settings": ["NCCL_DEBUG=info", "NCCL_IB_DISABLE=1"],
    }
    assert "NCCL INFO Channel" in done.stderr


def test_the_daemon_passes_its_nccl_settings_on(make_node, workspace, installation):
    gpus = FakeGpus(workspace / "gpus", installation, 2)
    node = make_node(start=False)
    node.installation = gpus.directory
    node.environment["NCCL_IB_DISABLE"] = "1"
    node.environment |= fake_nccl(installation)
    result = node.start().json("bench", *TINY.split(), "--library", "nccl", "--ranks", 2)
    assert result["communication"]["transport"] == "NET/Socket"
    assert node.metric("preheat_bench_verified", benchmark="allreduce_nccl") == 1


def test_ranks_that_share_a_gpu_use_mpi(on_fake_gpus):
    assert result_of(on_fake_gpus(TINY, "aa", FAKE_GPUS="1"))["request"]["library"] == "MPI"


def test_an_nccl_that_cannot_connect_is_one_line(on_fake_gpus):
    line = only_line(on_fake_gpus(TINY, "ab", fault=("init", "1")), 3)
    assert "NCCL on b could not connect the ranks: unhandled system error" in line


def test_a_sum_with_one_unwritten_element_is_wrong(on_fake_gpus):
    result = result_of(on_fake_gpus(TINY, "ab", fault=("lazy", "1")), status=1)
    assert result["failure"] == "at 16 B, rank 1 on b has 1 wrong element in its sum"
    assert (result["blamed_hosts"], result["allreduce"]["points"]) == (["b"], [])


def test_splitting_finds_the_node_that_spoils_everyones_sums(on_fake_gpus):
    result = result_of(on_fake_gpus(TINY, "aabcd", fault=("wrong", "3")), status=1)
    assert "one of 5 such ranks" in result["failure"]
    assert result["blamed_hosts"] == ["c"]
    assert "throughput_bytes_per_second" not in result


def test_splitting_finds_a_slow_node(on_fake_gpus):
    done = on_fake_gpus("allreduce --sizes 1M --samples 3", "abc", fault=("slow", "1"))
    (fault,) = result_of(done)["allreduce"]["faults"]
    assert (fault["host"], fault["wrong"]) == ("b", False)


def test_without_the_client_each_rank_says_where_it_hung(on_fake_gpus):
    done = on_fake_gpus(f"{TINY} --timeout 3s", "ab", fault=("hang", "1"))
    assert done.returncode == 3
    assert "the run hung: rank 0 on a waited for others for 3.00 s" in done.stderr

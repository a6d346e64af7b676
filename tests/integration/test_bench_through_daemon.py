"""`preheat bench`: client, daemon, mpirun and ranks."""

import json
import os
import signal
import socket
import subprocess
import urllib.parse
import urllib.request

import pytest

from fake_gpus import HEALTHY, FakeGpus, nvml_text
from harness import all_gone, descendants, need, only_line, wait_for

ENDLESS = ["bench", "stencil", "--size", "2000x2000", "--steps", "2000", "--samples", "100000"]


def start_endless(node, ranks=3):
    client = node.spawn(*ENDLESS, "--backend", "cpu", "--ranks", ranks)
    assert client.stderr.readline().startswith("preheat: "), "progress comes while it runs"
    processes = descendants(node.process.pid, "preheat-bench")
    assert len(processes) == ranks + 1
    return client, processes


def test_more_ranks_than_cores_give_the_same_answer(node):
    ranks = min(2 * os.cpu_count() + 1, 17)
    stencil = ["bench", "stencil", "--size", "1021x509", "--steps", 5, "--samples", 3]
    one, many = node.json(*stencil, "--ranks", 1), node.json(*stencil, "--ranks", ranks)
    assert (one["verified"], many["verified"], many["ranks"]) == (True, True, ranks)
    assert one["checksum"] == many["checksum"]
    assert "mpi" in [phase["phase"] for phase in one["startup"]]
    assert not descendants(node.process.pid, "preheat-bench")


def test_results_outlive_kill_9_in_history_and_metrics(node):
    reduce = node.json("bench", "reduce", "--elements", "1e5", "--precision", "fp64")
    stencil = node.json("bench", "stencil", "--size", "64x64", "--steps", 2)
    node.stop(signal.SIGKILL)
    assert node.start().json("history")["results"] == [stencil, reduce]
    assert node.json("history", "--benchmark", "reduce")["results"] == [reduce]
    assert len(node.preheat("history", "--limit", 1).stdout.splitlines()) == 2
    assert node.metric(
        "preheat_bench_throughput_bytes_per_second", benchmark="reduce", precision="fp64"
    ) == pytest.approx(reduce["throughput_bytes_per_second"])


def test_a_smaller_run_leaves_the_series_alone(node):
    def rate_of(elements):
        words = ["reduce", "--elements", elements, "--samples", 1, "--backend", "cpu"]
        return pytest.approx(node.json("bench", *words)["throughput_bytes_per_second"])

    large = rate_of("1e6")
    rate_of(10)
    for _ in "before a restart", "after it":
        assert node.metric("preheat_bench_throughput_bytes_per_second") == large
        node.stop()
        node.start()
    again = rate_of("1e6")
    assert node.metric("preheat_bench_throughput_bytes_per_second") == again


def test_a_node_with_gpus_and_a_dead_driver_fails(make_node, workspace, installation):
    gpus = FakeGpus(workspace / "fake", installation, 2)
    node = make_node(installation=gpus.directory, nvml=nvml_text(2))
    node.preheat("check")
    gpus.set(script="export FAKE_GPUS=0")
    node.set_nvml(nvml_text(0))
    node.status()
    done = node.preheat("bench", "reduce", "--elements", 10, status=3)
    assert "the node has 2 GPUs" in only_line(done, 3)
    assert node.metric("preheat_bench_runs_total", outcome="failed") == 1
    assert node.json("bench", "reduce", "--elements", 10, "--backend", "cpu")["verified"]


def test_history_compares_a_node_with_its_own_past(make_node, workspace, installation):
    gpus = FakeGpus(workspace / "fake", installation, 1)
    node = make_node(installation=gpus.directory)
    for rate in 1e12, 1e12, 0.8e12:
        gpus.set(bytes_per_second=rate)
        node.json("bench", "reduce", "--elements", 1000, "--samples", 1)
    history = node.json("history", "--since", "7d", "--limit", 1)
    (trend,) = history["period"]["trends"]
    assert (len(history["results"]), trend["earlier_count"]) == (1, 2)
    assert (trend["latest"], trend["earlier_median"]) == pytest.approx((0.8e12, 1e12))
    assert "\n-20.0% " in node.preheat("history", "--since", "1 h").stdout
    assert node.preheat("history", "--since", "1ms").stdout == "No results in that time.\n"
    for period in "0", "yesterday":
        assert "--since" in only_line(node.preheat("history", "--since", period, status=2), 2)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_ending_the_client_leaves_no_rank(node, how):
    client, processes = start_endless(node)
    with client:
        assert "another benchmark" in only_line(node.preheat("bench", "reduce", status=3), 3)
        client.send_signal(how)
        assert client.wait(10) == -how
    wait_for(lambda: all_gone(processes))
    assert node.json("bench", "reduce", "--elements", 10)["verified"]
    assert node.metric("preheat_bench_runs_total", outcome="cancelled") == 1
    assert len(node.json("history")["results"]) == 1


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_ending_the_daemon_leaves_no_rank(node, how):
    client, processes = start_endless(node)
    with client:
        assert node.stop(how) == (0 if how == signal.SIGTERM else -how)
        assert client.wait(10) == 3
    assert all_gone(processes)


def test_a_rank_that_dies_is_no_result(node):
    client, processes = start_endless(node)
    with client:
        os.kill(processes[-1], signal.SIGKILL)
        assert client.wait(30) == 3
        assert "without a result" in client.stderr.read()
    wait_for(lambda: all_gone(processes))
    assert node.metric("preheat_bench_throughput_bytes_per_second") is None


def test_a_run_is_stopped_at_its_deadline(make_node):
    node = make_node('[bench]\ntimeout = "500ms"')
    assert "stopped after 500 ms" in node.preheat(*ENDLESS, "--backend", "cpu", status=3).stderr
    assert not descendants(node.process.pid, "preheat-bench")


@pytest.mark.parametrize("problem", ["reduce --elements 2^60", "stencil --size 2^40x2^40"])
def test_a_size_that_cannot_fit_is_refused(node, problem):
    done = node.preheat("bench", *problem.split(), "--ranks", 2, status=2)
    assert "need" in only_line(done, 2)


def test_a_missing_mpirun_is_named_unless_one_rank_will_do(make_node):
    node = make_node('[bench]\nmpirun = "no-such-mpirun"')
    words = ["bench", "reduce", "--elements", 999, "--ranks"]
    assert "install Open MPI" in only_line(node.preheat(*words, 2, status=3), 3)
    assert json.loads(node.preheat(*words, 1, "--json").stdout)["verified"]


def test_prometheus_scrapes_start_up_hit_rate_and_throughput(make_node, workspace, opencl):
    node = make_node(nvml='gpu GPU-a model=odd"\\name')
    (workspace / "prometheus.yml").write_text(
        "scrape_configs:\n- job_name: preheat\n  scrape_interval: 250ms\n"
        f"  static_configs: [{{targets: ['{node.metrics_address()}']}}]\n"
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    command = [need("prometheus"), f"--config.file={workspace}/prometheus.yml"]
    command += [f"--storage.tsdb.path={workspace}/tsdb", f"--web.listen-address={address}"]

    def query(expression):
        url = f"http://{address}/api/v1/query?" + urllib.parse.urlencode({"query": expression})
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as answer:
                return [float(each["value"][1]) for each in json.load(answer)["data"]["result"]]
        except OSError:
            return []

    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as prometheus:
        try:
            result = node.json(
                "bench", "reduce", "--elements", "1e6", "--ranks", 2, "--backend", "cpu"
            )
            for _ in range(4):
                node.job(opencl)
            hits, misses = (
                f'preheat_jit_cache_{kind}_total{{tool="pocl"}}' for kind in ("hits", "misses")
            )
            wait_for(lambda: query(f"{hits} / ({hits} + {misses})") == [0.75], seconds=60)
            assert query('preheat_bench_throughput_bytes_per_second{benchmark="reduce"}') == [
                pytest.approx(result["throughput_bytes_per_second"])
            ]
            phases = {phase["phase"]: phase["seconds"] for phase in result["startup"]}
            assert query('preheat_startup_seconds{phase="mpi"}') == [pytest.approx(phases["mpi"])]
            assert query('preheat_gpu_info{model=`odd"\\name`}') == [1]
        finally:
            prometheus.terminate()

    ours = "".join(line + "\n" for line in node.scrape().splitlines() if "exposer_" not in line)
    subprocess.run([need("promtool"), "check", "metrics"], input=ours, text=True, check=True)


def test_fused_spilled_and_roofline_figures_have_their_own_series(
    make_node, workspace, installation
):
    gpus = FakeGpus(workspace / "fake", installation, 1)
    gpus.set(variants=1)
    node = make_node(installation=gpus.directory)
    stencil = ["bench", "stencil", "--size", "512x512", "--steps", 8, "--samples", 1]
    single, fused = node.json(*stencil), node.json(*stencil, "--fuse", 8)
    spilled = node.json(*stencil, "--memory-limit", "1M", "--fallback", "host")
    node.json("bench", "roofline", "--samples", 1)
    assert "fast blocks" in (node.directory / "state/tuning-v1.tsv").read_text()

    node.stop()
    node.start()
    for series, result in [("stencil", single), ("stencil_fused", fused)]:
        updates = node.metric("preheat_bench_cell_updates_per_second", benchmark=series)
        assert updates == pytest.approx(result["cell_updates_per_second"])
    spill = spilled["spill"]
    assert node.metric("preheat_bench_spilled_bytes") == int(spill["spilled_bytes"])
    cost = node.metric("preheat_bench_spill_cost_seconds", benchmark="stencil_spilled")
    assert cost == pytest.approx(spill["cost_seconds"])
    flops = node.metric("preheat_roofline_flops_per_second", uuid="GPU-fake-0", precision="fp32")
    assert flops == pytest.approx(HEALTHY["FAKE_GPU_FLOPS"])

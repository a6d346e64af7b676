"""preheat-bench as a program: alone, under mpirun, as the daemon runs it, and on faulty GPUs."""

import json
import os
import random
import re
import select
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import REPOSITORY, is_sanitized, need, only_line
from ranks import BUILD, PROGRAM, command_for
from ranks import run_ranks as run


def verified(arguments, **how):
    done = run(f"{arguments} --samples 3 --json", **how)
    assert done.returncode == 0, done.stdout + done.stderr
    result = json.loads(done.stdout)
    assert result["verified"]
    return result


def phases(result):
    assert all(0 < phase["seconds"] < 60 for phase in result["startup"])
    return [phase["phase"] for phase in result["startup"]]


@pytest.fixture(autouse=True)
def cache_home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def without_modules(tmp_path):
    """preheat-bench in an installation of its own, with MPI and no back end."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "lib/preheat").mkdir(parents=True)
    (tmp_path / "lib/preheat/mpi.so").symlink_to(BUILD.resolve() / "lib/preheat/mpi.so")
    return Path(shutil.copy(PROGRAM, tmp_path / "bin"))


@pytest.fixture
def with_fake_gpus(without_modules, tmp_path):
    (tmp_path / "lib/preheat/cuda.so").symlink_to(BUILD.resolve() / "tests/lib/fake_gpu.so")
    return without_modules


def test_a_result_has_its_figures():
    result = verified("stencil --size 300x200 --steps 7 --precision fp64 --backend cpu")
    seconds = result["seconds"]
    assert 0 < seconds["minimum"] <= seconds["median"] <= seconds["maximum"]
    assert seconds["samples"] == 3
    moved = 300 * 200 * 7 * 16
    assert result["throughput_bytes_per_second"] == pytest.approx(moved / seconds["median"])
    assert "fraction_of_peak" not in result
    assert phases(result) == ["process", "context", "first_kernel"]


def test_text_is_the_default():
    done = run("reduce --elements 1e4 --backend cpu")
    assert done.stdout.startswith("reduce: 10000 elements, fp32, 1 rank on cpu\n")
    assert "verified" in done.stdout
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("problem", "ranks"),
    [
        ("reduce --elements 1000003", 3),
        ("reduce --elements 2 --precision fp64", 5),
        ("stencil --size 1x1 --steps 3", 2),
        ("stencil --size 1021x509 --steps 21", 4),
        ("stencil --size 4099x3 --steps 12 --precision fp64", 5),
        ("reduce --elements 100003 --reproducible", 3),
        ("reduce --elements 100003 --reproducible --precision fp64", 2),
        ("reduce --elements 2 --op min", 3),
        ("reduce --elements 10007 --op max", 2),
        ("reduce --elements 10007 --op dot", 2),
        ("stencil --size 131x127 --steps 31 --fuse 12 --norm", 4),
        ("stencil --size 531x53x29 --steps 11 --fuse 4 --norm", 6),
        ("stencil --size 3x5x3 --steps 9 --fuse auto", 8),
        ("stencil --size 5x7 --steps 30 --fuse auto", 6),  # Halos deeper than two blocks.
        ("stencil --size 67x37x31 --steps 5 --norm", 8),
    ],
)
def test_the_checksum_is_the_same_everywhere(problem, ranks, with_fake_gpus):
    alone = verified(f"{problem} --backend cpu --threads 3")
    spread = verified(f"{problem} --backend cpu", ranks=ranks)
    staged = verified(f"{problem} --backend cuda", ranks=ranks, program=with_fake_gpus)
    assert (alone["ranks"], spread["ranks"]) == (1, ranks)
    assert alone["checksum"] == spread["checksum"] == staged["checksum"]
    assert spread["request"]["threads"] <= max(1, len(os.sched_getaffinity(0)) // ranks)


def test_every_variant_has_the_same_checksum(with_fake_gpus):
    problem = "stencil --size 211x199 --steps 31"
    how = {"program": with_fake_gpus, "FAKE_GPU_VARIANTS": "1"}
    aware = {"LD_PRELOAD": str(BUILD / "tests/lib/gpu_aware_mpi.so")}
    aware["ASAN_OPTIONS"] = "verify_asan_link_order=0:detect_leaks=0"
    plain = verified(f"{problem} --backend cpu")
    for options, more, variant, rank_grid in [
        ("--fuse 2 --launch graph", {}, "as a graph", [1, 1]),
        ("--fuse 8", {"ranks": 4}, "halos in pinned memory", [2, 2]),
        ("--fuse 4", {"ranks": 2, **aware}, "halos in GPU memory", [1, 2]),
        ("--fuse 4 --pinned-halos", {"ranks": 2, **aware}, "halos in pinned memory", [1, 2]),
    ]:
        result = verified(f"{problem} {options}", **how, **more)
        assert (result["checksum"], result["rank_grid"]) == (plain["checksum"], rank_grid)
        assert result["variant"].endswith(variant)


@pytest.mark.parametrize("seed", range(60 if os.environ.get("PREHEAT_FULL") else 6))
def test_any_variant_on_any_ranks_at_awkward_sizes(with_fake_gpus, seed):
    pick = random.Random(seed).choice
    lengths = [1, 2, 3, 5, 13, 31, 37, 67, 101]
    size = [pick(lengths) for _ in range(pick([2, 2, 3]))]
    problem = f"stencil --size {'x'.join(map(str, size))} --steps {pick([1, 9, 29])}"
    problem += f" --precision {pick(['fp32', 'fp64'])}"
    variant = (
        f"--fuse {pick([2, 4, 8, 12, 20] if len(size) == 2 else [1, 2, 4])} {pick(['', '--norm'])}"
    )
    variant += f" --backend {pick(['cpu', 'cuda'])}"
    spread = verified(f"{problem} {variant}", ranks=pick([2, 3, 4, 6]), program=with_fake_gpus)
    assert spread["checksum"] == verified(f"{problem} --backend cpu")["checksum"]


def test_a_long_run_replays_its_graph(with_fake_gpus):
    problem = "stencil --size 21x19 --steps 1031 --fuse 2 --launch graph"
    result = verified(problem, program=with_fake_gpus, FAKE_GPU_VARIANTS="1")
    assert result["variant"].endswith("as a graph")


def test_fused_figures_say_so_and_count_each_pass_once():
    problem = "stencil --size 300x200 --steps 16 --fuse 8 --backend cpu"
    result = verified(problem)
    assert (result["fused_sweeps"], result["rank_reports"][0]["bytes_moved"]) == (8, 300 * 200 * 16)
    lines = run(problem).stdout.splitlines()
    assert all("fused" in line for line in lines if line.startswith("stencil") or "/s" in line)


@pytest.mark.parametrize(
    ("each", "whole"),
    [
        ("reduce --elements 1001", "reduce --elements 4004"),
        ("stencil --size 50x40", "stencil --size 100x80"),
    ],
)
def test_weak_scaling_gives_each_rank_the_size(each, whole):
    weak = verified(f"{each} --scaling weak --backend cpu", ranks=4)
    assert weak["checksum"] == verified(f"{whole} --backend cpu")["checksum"]


def test_the_faster_shape_is_chosen_and_remembered(with_fake_gpus, cache_home):
    problem = "stencil --size 64x64 --launch stream"
    how = {"program": with_fake_gpus, "FAKE_GPU_VARIANTS": "1", "FAKE_GPU_BYTES_PER_SECOND": "1e9"}
    assert verified(problem, **how)["variant"] == "single sweeps, fast blocks"
    memory = cache_home / "preheat/tuning-v1.tsv"
    assert "Fake GPU; driver fake" in memory.read_text()
    memory.write_text(memory.read_text().replace("fast blocks\n", "slow blocks\n"))
    assert verified(problem, **how)["variant"] == "single sweeps, slow blocks"
    memory.write_bytes(os.urandom(500))
    assert verified(problem, **how)["variant"] == "single sweeps, fast blocks"


@pytest.mark.parametrize(
    ("problem", "ranks"),
    [
        ("reduce --elements 1000003 --op dot", 2),
        ("stencil --size 1021x1019 --steps 7 --fuse 4 --norm", 4),
        ("stencil --size 67x61x127 --steps 3", 2),
    ],
)
def test_what_does_not_fit_is_refused_or_streamed(with_fake_gpus, problem, ranks):
    how = {"ranks": ranks, "program": with_fake_gpus, "FAKE_GPU_BYTES_PER_SECOND": "1e12"}
    small = {"FAKE_GPU_FREE_BYTES": "3000000"}
    assert "--fallback host" in only_line(run(problem, **how, **small), 2)
    fitted = verified(f"{problem} --fallback host", **how)
    assert "spill" not in fitted
    for spilled in [
        verified(f"{problem} --fallback host", **how, **small),
        verified(f"{problem} --fallback host --memory-limit 2M", **how),
    ]:
        assert spilled["checksum"] == fitted["checksum"]
        assert int(spilled["spill"]["spilled_bytes"]) > 2_000_000
        assert 0 < spilled["spill"]["cost_seconds"] < spilled["seconds"]["median"]


@pytest.mark.parametrize(
    ("options", "flops", "bound"),
    [
        ("", "1e13", "MEMORY"),
        ("", "1e6", "COMPUTE"),
        ("--memory-limit 1M --fallback host", "1e13", "TRANSFER"),
    ],
)
def test_a_result_names_its_ceiling(with_fake_gpus, options, flops, bound):
    how = {"FAKE_GPU_BYTES_PER_SECOND": "1e12", "FAKE_GPU_FLOPS": flops}
    limit = verified(f"reduce --elements 1e6 {options}", program=with_fake_gpus, **how)["limit"]
    assert limit["bound"] == bound
    if bound != "COMPUTE":  # The fake GPU charges a sum nothing for its additions.
        assert 0.9 < limit["fraction_of_ceiling"] <= 1.001


def test_the_roofline_finds_each_gpus_speeds(with_fake_gpus):
    how = {"ranks": 2, "program": with_fake_gpus, "FAKE_GPUS": "2", "FAKE_GPU_SLOW": "1:50"}
    how |= {"FAKE_GPU_BYTES_PER_SECOND": "1e12", "FAKE_GPU_VARIANTS": "1"}
    result = verified("roofline --memory-limit 1M", **how)
    assert result["throughput_bytes_per_second"] == pytest.approx(1.5e12)
    sound, slow = (rank["roofline"] for rank in result["rank_reports"])
    assert slow["memory_bytes_per_second"] == pytest.approx(0.5e12)
    assert sound["fp64_flops_per_second"] == pytest.approx(1e13)
    assert sound["pageable"]["to_host_bytes_per_second"] == pytest.approx(2.5e10)
    assert [peer["gpu_uuid"] for peer in sound["peers"]] == ["GPU-fake-1"]
    for point in sound["intensities"]:
        assert point["flops_per_second"] == pytest.approx(min(2e13, 1e12 * point["flops_per_byte"]))
    assert "to GPU-fake-0" in run("roofline --memory-limit 1M", **how).stdout


def test_checksums_stay_comparable_with_stored_ones():
    result = verified("stencil --size 1021x5 --steps 20 --backend cpu")
    assert result["checksum"] == "dc71ee9539b811f1"


def test_ranks_take_gpus_in_turn_and_each_peak_counts_once(with_fake_gpus):
    result = verified("reduce --elements 999", ranks=3, program=with_fake_gpus, FAKE_GPUS="2")
    uuids = [rank["gpu_uuid"] for rank in result["rank_reports"]]
    assert uuids == ["GPU-fake-0", "GPU-fake-1", "GPU-fake-0"]
    assert result["peak_bytes_per_second"] == 2e12
    assert result["fraction_of_peak"] == pytest.approx(result["throughput_bytes_per_second"] / 2e12)
    assert phases(result) == ["process", "mpi", "driver", "context", "module_load", "first_kernel"]


@pytest.mark.parametrize("problem", ["reduce --elements 1e5", "stencil --size 64x256 --steps 4"])
def test_the_straggler_is_named_and_not_those_that_waited(with_fake_gpus, problem):
    how = {"program": with_fake_gpus, "FAKE_GPUS": "4", "FAKE_GPU_BYTES_PER_SECOND": "1e8"}
    assert verified(problem, ranks=4, **how)["stragglers"] == []

    result = verified(problem, ranks=4, FAKE_GPU_SLOW="2:15", **how)
    (straggler,) = result["stragglers"]
    assert (straggler["rank"], straggler["gpu_uuid"]) == (2, "GPU-fake-2")
    assert straggler["relative_speed"] == pytest.approx(0.85)
    ranks = result["rank_reports"]
    rates = [rank["bytes_moved"] / rank["compute_seconds"]["median"] for rank in ranks]
    assert rates == pytest.approx([1e8, 1e8, 0.85e8, 1e8])
    assert min(ranks, key=lambda rank: rank["waiting_seconds"]["median"])["rank"] == 2
    text = run(problem, 4, FAKE_GPU_SLOW="2:15", **how).stdout
    assert f"rank 2 on {os.uname().nodename} (GPU-fake-2) computes at 85%" in text


@pytest.mark.parametrize(
    ("problem", "fault", "cause"),
    [
        ("reduce --elements 100000", "skipped_element", "(GPU-fake-1): the sum of"),
        ("reduce --elements 100000", "flipped_element", "(GPU-fake-1): 1 element changed"),
        (
            "stencil --size 64x64 --steps 1",
            "flipped_cell",
            "(GPU-fake-1): columns 0 to 63, rows 32",
        ),
        ("stencil --size 64x64 --steps 1", "lost_sweep", "(GPU-fake-1): columns 0 to 63, rows 32"),
        ("stencil --size 64x64 --steps 3 --norm", "wrong_norm", "(GPU-fake-1): the residual norm"),
        ("reduce --elements 9999 --reproducible", "skipped_element", "(GPU-fake-1): the exact sum"),
        ("roofline --memory-limit 1M", "wrong_chain", "(GPU-fake-1): 1 chain of fp32"),
        ("roofline --memory-limit 1M", "broken_copy", "(GPU-fake-1): 1 value changed"),
        ("stencil --size 64x64 --steps 30", "wrong_arithmetic", "differs from the host's"),
        ("stencil --size 64x64 --steps 30", "broken_halo", "differs from the host's"),
    ],
)
def test_a_wrong_answer_has_no_figures(with_fake_gpus, problem, fault, cause):
    done = run(f"{problem} --json", 2, with_fake_gpus, FAKE_GPUS="2", FAKE_GPU_FAULT=fault)
    assert done.returncode == 1
    result = json.loads(done.stdout)
    assert not result["verified"]
    assert cause in result["failure"]
    assert not {"seconds", "throughput_bytes_per_second", "fraction_of_peak"} & result.keys()


@pytest.mark.parametrize(
    ("problem", "fault", "cause"),
    [
        ("reduce --elements 999", "no_context", "the GPU is busy"),
        ("reduce --elements 999", "failed_launch", "the GPU fell off the bus"),
        ("stencil --size 64x64", "no_memory", "the GPU is out of memory"),
        ("stencil --size 64x64", "failed_launch", "the GPU fell off the bus"),
    ],
)
def test_one_ranks_failure_ends_all_in_one_line(with_fake_gpus, problem, fault, cause):
    line = only_line(run(problem, 3, with_fake_gpus, FAKE_GPUS="3", FAKE_GPU_FAULT=fault), 3)
    assert line == f"preheat-bench: rank 2 on {os.uname().nodename}: {cause}"


def test_a_crashed_rank_ends_the_run(with_fake_gpus):
    done = run("stencil --size 64x64", 2, with_fake_gpus, FAKE_GPUS="2", FAKE_GPU_FAULT="crash")
    assert (done.returncode, done.stdout) == (128 + 9, "")


@pytest.mark.parametrize(
    ("arguments", "ranks", "cause"),
    [
        ("", 0, "name a command"),
        ("reduce --elemnts 5", 3, 'did you mean "--elements"?'),
        ("stencil --size 0x5", 0, "--size"),
        ("reduce --elements 2^50 --backend cpu", 3, "3 ranks together need 4.00 PiB"),
        ("reduce --elements 2^62 --backend cpu", 0, "more than 16.0 EiB"),
        ("stencil --size 4294967296x4294967296 --backend cpu", 2, "more than 2^50 cells"),
        ("stencil --size 1125899906842624x1 --fuse 12 --backend cpu", 0, "does not fit"),
        ("stencil --size 9x9x9x9", 0, "is not a grid"),
        ("stencil --size 9x9x9 --fuse 8", 0, "8 is not one of 1, 2, 4 or auto, which a 3-D grid"),
        ("stencil --fuse 5", 2, "5 is not one of 1, 2, 4, 8, 12, 20 or auto"),
        ("stencil --size 9x9 --launch graph --backend cpu", 0, "a graph needs one rank"),
        ("reduce --op max --reproducible", 0, "the sum only"),
        ("reduce --elements 1e6 --memory-limit 1M --backend cpu", 0, "1.00 MiB is available"),
        ("reduce --memory-limit 0", 0, "--memory-limit"),
    ],
)
def test_bad_input_gets_one_line(arguments, ranks, cause):
    assert cause in only_line(run(arguments, ranks), 2)


def test_ranks_that_share_a_gpu_share_its_memory(with_fake_gpus):
    how = {"ranks": 2, "program": with_fake_gpus, "FAKE_GPU_FREE_BYTES": "3000000"}
    verified("reduce --elements 1e6", FAKE_GPUS="2", **how)
    # Any allocation would fail with another status.
    done = run("reduce --elements 1e6", FAKE_GPUS="1", FAKE_GPU_FAULT="no_memory", **how)
    assert "2 ranks together need 3.81 MiB of memory on GPU-fake-0" in only_line(done, 2)


def test_only_a_launched_rank_needs_mpi(without_modules, tmp_path):
    assert "libmpi" not in subprocess.check_output(["ldd", without_modules], text=True)
    (tmp_path / "lib/preheat/mpi.so").unlink()
    verified("reduce --elements 9", program=without_modules)
    alone = verified("allreduce --sizes 8 --backend cpu", program=without_modules)
    assert alone["communication"]["library"] == "no MPI"
    done = run("reduce --elements 9", program=without_modules, PMIX_RANK="0")
    assert "cannot load MPI: " in only_line(done, 3)


def test_a_site_builds_the_mpi_module_with_mpicc_alone(without_modules, tmp_path):
    module = tmp_path / "lib/preheat/mpi.so"
    module.unlink()
    source = REPOSITORY / "kernels/mpi/module/preheat_mpi.c"
    subprocess.run([need("mpicc"), "-O2", "-shared", "-fPIC", source, "-o", module], check=True)
    assert verified("stencil --size 64x64", ranks=2, program=without_modules)["ranks"] == 2


@pytest.mark.parametrize("module", ["missing", "damaged", "without a GPU"])
def test_the_cpu_stands_in_only_when_no_back_end_was_named(with_fake_gpus, tmp_path, module):
    if module != "without a GPU":
        (tmp_path / "lib/preheat/cuda.so").unlink()
    if module == "damaged":
        (tmp_path / "lib/preheat/cuda.so").write_text("not a library")
    how = {"program": with_fake_gpus, "FAKE_GPUS": "0", "PREHEAT_GPUS_ON_NODE": "0"}
    progress, _ = serve('{"benchmark": "REDUCE", "elements": 9}', **how)
    assert progress[0]["progress"] == "no GPU was found; using the CPU"
    assert verified("reduce --elements 9", **how)["request"]["backend"] == "CPU"
    assert "cannot use the cuda back end: " in only_line(run("reduce --backend cuda", **how), 3)


def test_the_cpu_does_not_stand_in_for_a_dead_driver(with_fake_gpus, tmp_path):
    how = {"program": with_fake_gpus, "FAKE_GPUS": "0", "SLURM_GPUS_ON_NODE": "8"}
    line = only_line(run("reduce --elements 9", 2, **how), 3)
    assert re.search("has 8 GPUs.*no GPU is visible.*--backend cpu", line)
    verified("reduce --elements 9 --backend cpu", **how)

    only_rank_0 = tmp_path / "only-rank-0"
    only_rank_0.write_text(
        f'#!/bin/sh\nFAKE_GPUS=$((1 - OMPI_COMM_WORLD_RANK)) exec {with_fake_gpus} "$@"\n'
    )
    only_rank_0.chmod(0o755)
    assert "rank 1 on " in only_line(run("reduce --elements 9", 2, only_rank_0), 3)


@pytest.mark.parametrize(
    ("threads", "more", "cause"),
    [(4096, {}, "cannot start 4095 more threads"), (2, {"OMP_STACKSIZE": "8G"}, "libgomp")],
)
def test_a_failure_to_start_threads_is_no_wrong_answer(threads, more, cause):
    if is_sanitized(BUILD):
        pytest.skip("the sanitizers need more address space")
    limits = ["--as=2000000000", "--stack=8388608", PROGRAM]
    words = f"reduce --elements 9 --backend cpu --threads {threads}".split()
    done = run([*limits, *words], program="prlimit", **more)
    assert (done.returncode, done.stdout) == (3, "")
    assert cause in done.stderr


def test_ranks_that_share_cores_are_not_judged_and_no_run_passes_its_ceiling():
    problem = f"reduce --elements 1e6 --backend cpu --threads {len(os.sched_getaffinity(0))}"
    alone, shared = verified(problem), verified(problem, ranks=3)
    assert [rank["shares_cores"] for rank in alone["rank_reports"]] == [False]
    assert [rank["shares_cores"] for rank in shared["rank_reports"]] == [True] * 3
    assert shared["stragglers"] == []
    assert max(result["limit"]["fraction_of_ceiling"] for result in (alone, shared)) <= 1
    assert "not judged" in run(f"{problem} --samples 1", 2).stdout


@pytest.mark.parametrize("backend", ["cuda", "hip"])
def test_the_real_modules_load_and_ask_their_driver(backend):
    if not (BUILD / f"lib/preheat/{backend}.so").exists():
        pytest.skip(f"built without {backend}")
    done = run(f"reduce --elements 9 --backend {backend}")
    if done.returncode != 0:
        line = only_line(done, 3)
        assert "GPU driver" in line or "no GPU is visible" in line


def serve(request, **how):
    done = run(["serve", request], ranks=2, **how)
    assert (done.returncode, done.stderr) == (0, "")
    *progress, last = map(json.loads, done.stdout.splitlines())
    assert all(event.keys() == {"progress"} for event in progress)
    return progress, last


def test_serve_streams_progress_and_then_the_result():
    progress, last = serve('{"benchmark": "REDUCE", "backend": "CPU", "elements": 1000}')
    assert progress
    assert last["result"]["verified"]


def test_serve_exits_quietly_after_a_wrong_answer_or_a_fault(with_fake_gpus):
    request = '{"benchmark": "REDUCE", "elements": 1000}'
    _, last = serve(request, program=with_fake_gpus, FAKE_GPU_FAULT="skipped_element")
    assert not last["result"]["verified"]
    _, last = serve(request, program=with_fake_gpus, FAKE_GPU_FAULT="no_context")
    assert last["error"] == {"bad_request": False, "message": "the GPU is busy"}


@pytest.mark.parametrize("request_text", ["{", '{"benchmark": "STENCIL", "size": [5]}'])
def test_serve_validates_the_request(request_text):
    _, last = serve(request_text)
    assert last["error"]["bad_request"]


def test_served_ranks_die_with_their_launcher(tmp_path):
    request = {"benchmark": "STENCIL", "backend": "CPU", "size": [64, 64], "steps": 4_000_000_000}
    command = command_for(["serve", json.dumps(request)], ranks=2)
    environment = os.environ | {"OMPI_MCA_btl_vader_backing_directory": str(tmp_path)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as launcher:
        try:
            assert b"progress" in launcher.stdout.readline()
            children = subprocess.check_output(["pgrep", "-P", str(launcher.pid)]).split()
            ranks = [os.pidfd_open(int(child)) for child in children]
        finally:
            launcher.kill()
    assert len(ranks) == 2
    for rank in ranks:
        assert select.select([rank], [], [], 10)[0]
        os.close(rank)

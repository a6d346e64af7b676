"""preheat-bench on a real GPU, held to the CPU's answers. Skipped where there is none."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

BUILD = Path(os.environ.get("PREHEAT_BUILD_DIR", Path(__file__).resolve().parents[2] / "build"))
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
MPIRUN += ["--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo"]


def run(arguments, ranks=0, under=()):
    launcher = [*MPIRUN, "-np", str(ranks)] if ranks else []
    command = [*launcher, *under, BUILD / "bin/preheat-bench", *arguments.split(), "--json"]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)


def result_of(arguments, **how):
    done = run(f"{arguments} --samples 2", **how)
    assert done.returncode == 0, done.stdout + done.stderr
    result = json.loads(done.stdout)
    assert result["verified"]
    return result


@pytest.fixture(scope="module", autouse=True)
def probe(tmp_path_factory):
    environment = pytest.MonkeyPatch()
    environment.setenv("PREHEAT_TUNING_DIR", str(tmp_path_factory.mktemp("tuning")))
    result = result_of("reduce --elements 1")
    if result["request"]["backend"] == "CPU":
        environment.undo()
        pytest.skip("no GPU")
    yield result
    environment.undo()


@pytest.mark.parametrize(
    ("problem", "ranks"),
    [
        ("reduce --elements 100000007", 0),
        ("reduce --elements 8191 --precision fp64", 0),
        ("reduce --elements 3", 4),
        ("stencil --size 1x1 --steps 3", 0),
        ("stencil --size 5x600011 --steps 2", 0),  # Higher than one launch.
        ("stencil --size 4099x2053 --steps 50", 4),
        ("stencil --size 1021x3 --steps 11 --precision fp64", 4),
        ("reduce --elements 10000019 --reproducible", 3),
        ("stencil --size 3x3x300007 --steps 2 --norm", 0),
        ("stencil --size 2053x2053 --steps 31 --fuse 12 --norm", 4),
        ("stencil --size 2053x2053 --steps 47 --fuse 20 --precision fp64", 0),
        ("stencil --size 131x127x113 --steps 5 --precision fp64", 4),
        ("stencil --size 259x197x271 --steps 11 --fuse 4 --norm", 4),
        ("stencil --size 259x197x271 --steps 11 --fuse 4 --precision fp64", 0),
        ("stencil --size 256x256 --steps 1001 --fuse 2", 0),  # Longer than one graph.
    ],
)
def test_the_checksum_is_the_cpus(problem, ranks):
    on_gpu = result_of(problem, ranks=ranks)
    assert on_gpu["request"]["backend"] != "CPU"
    assert on_gpu["checksum"] == result_of(f"{problem} --backend cpu")["checksum"]


@pytest.mark.parametrize(
    "problem",
    [
        "reduce --elements 4294967311",
        "stencil --size 65537x65539 --steps 21 --fuse 20",
        "stencil --size 1627x1627x1627 --steps 5 --fuse 4",
    ],
)
def test_indices_past_32_bits(problem):
    done = run(f"{problem} --samples 1")
    if "does not fit" in done.stderr:
        pytest.skip("the GPU is too small")
    assert json.loads(done.stdout)["verified"]


@pytest.mark.parametrize("size", ["4099x4093", "131x127x1009"])
def test_ranks_that_spill_give_the_same_checksum(size):
    problem = f"stencil --size {size} --steps 9 --fuse 4"
    spilled = result_of(f"{problem} --memory-limit 64M --fallback host", ranks=4)
    assert spilled["limit"]["bound"] != "MEMORY"
    assert int(spilled["spill"]["spilled_bytes"]) > 64 * 2**20
    assert spilled["checksum"] == result_of(problem)["checksum"]


def test_a_size_that_cannot_fit_names_the_gpu(probe):
    done = run("reduce --elements 2^42")
    assert done.returncode == 2
    assert f"16.0 TiB of memory on {probe['rank_reports'][0]['gpu_uuid']}" in done.stderr


def test_the_uuid_is_nvidias(probe):
    if probe["request"]["backend"] != "CUDA" or not shutil.which("nvidia-smi"):
        pytest.skip("no nvidia-smi")
    listing = subprocess.check_output(["nvidia-smi", "-L"], text=True)
    assert probe["rank_reports"][0]["gpu_uuid"] in listing


@pytest.mark.parametrize(
    ("tool", "problem"),
    [
        ("memcheck", "reduce --elements 100003"),
        ("racecheck", "reduce --elements 100003 --precision fp64"),
        ("memcheck", "stencil --size 1021x67 --steps 3"),
        ("racecheck", "reduce --elements 100003 --reproducible"),
        *(
            (tool, f"stencil --size {problem} --norm --launch stream")
            for tool in ("memcheck", "synccheck")
            for problem in ("701x131 --steps 35 --fuse 20", "131x127x19 --steps 7 --fuse 4")
        ),
        ("initcheck", "stencil --size 67x33x19 --steps 3 --norm"),
    ],
)
def test_compute_sanitizer_finds_nothing(probe, tool, problem):
    if probe["request"]["backend"] != "CUDA" or not shutil.which("compute-sanitizer"):
        pytest.skip("no compute-sanitizer")
    sanitizer = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "9"]
    done = run(f"{problem} --samples 1 --backend cuda", under=sanitizer)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    ("tool", "tests", "cases"),
    # racecheck needs minutes for a whole stencil's tuning, so it gets single passes.
    [("memcheck", "*", 15), ("racecheck", "*EveryPass*", 100)],
)
def test_compute_sanitizer_finds_nothing_in_any_variant(probe, tool, tests, cases):
    if probe["request"]["backend"] != "CUDA" or not shutil.which("compute-sanitizer"):
        pytest.skip("no compute-sanitizer")
    command = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "9"]
    command += [BUILD / "tests/bin/kernels_tests", f"--gtest_filter={tests}/gpu"]
    environment = os.environ | {"RC_PARAMS": f"max_success={cases}"}
    subprocess.run(command, env=environment, timeout=300, check=True)


@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "synccheck", "initcheck"])
def test_compute_sanitizer_finds_nothing_in_the_tensor_kernels(probe, tool):
    if probe["request"]["backend"] != "CUDA" or not shutil.which("compute-sanitizer"):
        pytest.skip("no compute-sanitizer")
    run_tensor_tests("compute-sanitizer", "--tool", tool, "--error-exitcode", "9")


def test_the_tensor_kernels_for_other_gpus_are_exact_too():
    """From the build's PTX, a Hopper GPU runs the instructions that all others use."""
    run_tensor_tests("env", "CUDA_FORCE_PTX_JIT=1")


def run_tensor_tests(*under):
    command = [*under, BUILD / "tests/bin/kernels_tests", "--gtest_filter=TensorCoresOnGpu.*"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "[  PASSED  ] 1 test" in done.stdout

"""preheat inspect, held to cuobjdump and to what the compilers were asked for."""

import json
import os
import re
import struct
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from fleet_harness import Munged, fleet_port
from gpu_binaries import (
    CUBIN,
    CUDA_HOME,
    PTX,
    bundle,
    compressed_bundle,
    cuda_tool,
    fat_binary,
    image,
    nvcc,
    ptx_module,
)
from harness import BUILD, REPOSITORY, need, only_line, plain_environment

ZSTD, LZ4 = 0x8000, 0x2000


def run(*arguments, **variables):
    return subprocess.run(
        [BUILD / "bin/preheat", "inspect", *map(str, arguments)],
        env=plain_environment(PREHEAT_RUN_DIR="/nonexistent") | variables,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )


def inspect(*arguments, status=None, **variables):
    done = run("--json", *arguments, **variables)
    assert done.returncode in ((0, 1, 3) if status is None else (status,)), done.stderr
    return json.loads(done.stdout)


def first(path, arch):
    return inspect("--arch", arch, path)["files"][0]


def write(path, content):
    path.write_bytes(content)
    return path


def images_of(file):
    return {(each["kind"], each["arch"]): each["count"] for each in file["images"]}


def assert_counts_are_cuobjdumps(path):
    command = [cuda_tool("cuobjdump"), "-lelf", "-lptx", path]
    listing = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    # It leaves the suffix of a family's target out.
    listed = re.findall(r"\.(sm_\d+a?)f?\.(cubin|ptx)$", listing, re.MULTILINE)
    file, ours = first(path, "sm_90"), Counter()
    for (kind, arch), count in images_of(file).items():
        if kind != "LTO":
            ours[arch.removesuffix("f"), kind.lower()] += count
    assert ours == Counter(listed), path
    return file


def toolkit_libraries(largest_bytes):
    found = sorted({each.resolve() for each in (CUDA_HOME / "lib64").glob("lib*")})
    found = [each for each in found if each.stat().st_size <= largest_bytes]
    return found or pytest.skip("needs the CUDA toolkit's libraries")


@pytest.mark.parametrize("largest", [5 << 20, pytest.param(1 << 40, marks=pytest.mark.long)])
def test_counts_in_the_toolkits_libraries(largest):
    for library in toolkit_libraries(largest):
        assert_counts_are_cuobjdumps(library)


def test_no_library_of_the_toolkit_is_unusable_and_memory_stays_small():
    command = [BUILD / "bin/preheat", "inspect", "--json", "--arch", "90"]
    with subprocess.Popen([*command, *toolkit_libraries(1 << 40)], stdout=subprocess.PIPE) as child:
        files = json.load(child.stdout)["files"]
        peak_kibibytes = os.wait4(child.pid, 0)[2].ru_maxrss
    assert [each["path"] for each in files if each["verdict"] == "NO_IMAGE" or each["error"]] == []
    assert peak_kibibytes < 100_000 or "ASAN_OPTIONS" in os.environ


@pytest.mark.parametrize("mode", ["none", "speed", "balance", "size", "default"])
def test_each_compression_mode(tmp_path, mode):
    if "compress-mode" not in subprocess.check_output([cuda_tool("nvcc"), "--help"], text=True):
        pytest.skip("needs CUDA 12.8")
    flags = (
        "-gencode arch=compute_80,code=sm_80 -gencode arch=compute_90a,code=[sm_90a,compute_90a]"
    )
    flags += f" -fatbin --compress-mode {mode}" + " -Xfatbin -compress-all" * (mode != "none")
    path = nvcc(tmp_path / "kernel.fatbin", flags)
    file = assert_counts_are_cuobjdumps(path)
    assert images_of(file) == {("CUBIN", "sm_80"): 1, ("CUBIN", "sm_90a"): 1, ("PTX", "sm_90a"): 1}
    assert file["verdict"] == "NATIVE"
    assert first(path, "sm_100")["verdict"] == "NO_IMAGE"  # Which takes decompressing an image.


def test_a_program_its_library_and_an_archive(tmp_path):
    library = "__global__ void inner() {} void launch() { inner<<<1, 1>>>(); }"
    member = nvcc(
        tmp_path / "k.o", "-c -Xcompiler -fPIC -arch=compute_80 -code=compute_80", library
    )
    (tmp_path / "lib").mkdir()
    shared = nvcc(tmp_path / "lib/libk.so", f"-shared {member}", "")
    subprocess.run(["ar", "rcs", tmp_path / "libk.a", member], check=True)
    link = f"-L{tmp_path}/lib -Xlinker --no-as-needed,-rpath,$ORIGIN/lib -lk"
    program = nvcc(tmp_path / "program", f"-gencode arch=compute_90,code=sm_90 {link}")

    report = inspect("--arch", "9.0", program, tmp_path / "libk.a", status=1)
    assert [(each["path"], each["origin"], each["verdict"]) for each in report["files"][:3]] == [
        (str(program), "NAMED", "NATIVE"),
        (str(tmp_path / "libk.a"), "NAMED", "JIT"),
        (str(shared), "DEPENDENCY", "JIT"),
    ]
    assert report["files"][2]["fits"][0]["flag"] == "-gencode arch=compute_90,code=sm_90"
    for path in (program, shared, tmp_path / "libk.a", member):
        assert_counts_are_cuobjdumps(path)
    shared.unlink()
    assert first(program, "90")["missing_libraries"] == ["libk.so"]


def test_the_links_stub_does_not_make_a_program_native(tmp_path):
    kernels = nvcc(tmp_path / "k.o", "-c -gencode arch=compute_80,code=sm_80")
    program = tmp_path / "program"
    subprocess.run([cuda_tool("nvcc"), "-arch=sm_90", kernels, "-o", program], check=True)
    file = first(program, "sm_90")
    assert ("CUBIN", "sm_90") in images_of(file)
    assert file["verdict"] == "NO_IMAGE"


def test_hip_targets_are_those_that_hipcc_was_asked_for(tmp_path):
    targets = ["gfx908", "gfx90a:xnack-", "gfx1030"]
    kernel = b"#include <hip/hip_runtime.h>\n__global__ void mark(int* place) { *place = 1; }"
    source = write(tmp_path / "k.hip", kernel)
    command = [need("hipcc"), *(f"--offload-arch={each}" for each in targets), "-c", source.name]
    environment = os.environ | {"HIP_PLATFORM": "amd"}
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    report = inspect("--arch", "gfx908,gfx90a:xnack-,gfx90a,gfx90a:xnack+,sm_90", tmp_path / "k.o")
    file = report["files"][0]
    assert images_of(file) == {("AMDGCN", each): 1 for each in targets}
    verdicts = [fit["verdict"] for fit in file["fits"]]
    assert verdicts == ["NATIVE", "NATIVE", "UNKNOWN", "NO_IMAGE", "NO_IMAGE"]
    assert file["fits"][3]["flag"] == "--offload-arch=gfx90a:xnack+"


@pytest.mark.parametrize("method", ["zlib", "zstd"])
@pytest.mark.parametrize("version", [1, 2, 3])
def test_compressed_bundles(tmp_path, version, method):
    one = compressed_bundle(bundle("gfx942:sramecc+", "amdgcnspirv"), version, method)
    file = first(write(tmp_path / "bundles", one + bytes(4000) + one), "gfx1100")
    assert images_of(file) == {("AMDGCN", "gfx942:sramecc+"): 2, ("SPIRV", "amdgcnspirv"): 2}
    assert file["verdict"] == "JIT"


def test_the_libraries_are_those_that_the_loader_takes():
    program = BUILD / "bin/preheatd"
    listing = subprocess.check_output([need("ldd"), program], text=True)
    loaded = {Path(each).resolve() for each in re.findall(r"(/\S+) \(0x", listing)}
    files = inspect("--arch", "90", program, status=0)["files"]
    assert {Path(each["path"]).resolve() for each in files[1:]} == loaded
    assert {each["verdict"] for each in files} == {"NO_GPU_CODE"}


def test_a_directory(tmp_path):
    (tmp_path / "site/deep").mkdir(parents=True)
    inner = write(tmp_path / "site/deep/kernels.bin", ptx_module("one"))
    write(tmp_path / "site/module.py", b"import this")
    (tmp_path / "site/loop").symlink_to(tmp_path)
    (tmp_path / "site/same").symlink_to(inner)
    os.mkfifo(tmp_path / "site/pipe")
    named = write(tmp_path / "named", fat_binary(image(CUBIN, 90, b".text.k")))
    files = inspect("--arch", "90", tmp_path / "site", named, status=1)["files"]
    assert [(each["path"], each["origin"]) for each in files] == [
        (str(named), "NAMED"),
        (str(inner), "IN_DIRECTORY"),
    ]


def test_the_files_that_need_action_come_first(tmp_path):
    write(tmp_path / "a", fat_binary(image(CUBIN, 90, b".text.k")))
    write(tmp_path / "b", ptx_module("one"))
    write(tmp_path / "c", fat_binary(image(CUBIN, 80, b".text.k")))
    verdicts = re.findall(r"^/.*: (\w+)$", run("--arch", "90", tmp_path).stdout, re.M)
    assert verdicts == ["NO_IMAGE", "JIT", "NATIVE"]


def test_the_text_tells_the_cost_and_the_cure(tmp_path):
    path = write(tmp_path / "app", ptx_module("one", 1 << 20, isa=(8, 7)) * 2)
    done = run("--arch", "compute_90", "--driver", "535.183.01", path, CUDA_CACHE_MAXSIZE="1000000")
    assert done.returncode == 1
    for words in (
        f"{path}: JIT",
        "2 modules to compile from 2.00 MiB of PTX 8.7",
        "driver 535.183.01 is too old",
        "build it with -gencode arch=compute_90,code=sm_90",
        "overflows",
    ):
        assert words in done.stdout
    roomy = inspect("--arch", "90", "--driver", "570", path)
    assert not roomy["targets"][0]["overflows_cache"]
    assert not roomy["files"][0]["fits"][0]["driver_too_old"]


def test_this_nodes_gpus_with_a_daemon_and_without(make_node, workspace):
    path = write(workspace / "app", ptx_module("one", isa=(9, 0)))
    node = make_node(nvml="driver 550.54.15\ngpu GPU-a\ngpu GPU-b\n")
    (workspace / "libnvidia-ml.so.1").symlink_to(node.directory / "fake-nvml.so")
    (workspace / "libnvidia-ml.so.1.txt").symlink_to(node.directory / "fake-nvml.so.txt")
    for report in (
        node.json("inspect", path, status=1),
        inspect(path, status=1, LD_LIBRARY_PATH=str(workspace)),
    ):
        assert [(each["arch"], each["driver"]) for each in report["targets"]] == [
            ("sm_90", "550.54.15")
        ]
        assert report["files"][0]["fits"][0]["driver_too_old"]


def test_the_gpus_of_other_nodes(make_node, workspace):
    path = write(workspace / "app", ptx_module("one", isa=(8, 7)))
    with Munged(workspace / "munge") as munged:
        port = fleet_port(make_node(munged.config(), nvml="driver 580.1\ngpu GPU-a\n"))
        make_node(munged.config(f"127.0.0.2:{port}"), nvml="driver 550.2\ngpu GPU-b\n")
        hosts = ["-w", "127.0.0.[1-2]", "--port", port]
        report = inspect(*hosts, path, status=1, **munged.environment())
        assert [(each["arch"], each["driver"]) for each in report["targets"]] == [
            ("sm_90", "550.2")
        ]
        assert report["files"][0]["fits"][0]["driver_too_old"]
        nobody = ["-w", "127.0.0.3", "--port", port]
        done = run(*nobody, "/bin/sh", **munged.environment())
    assert done.returncode == 3
    assert "No response from 127.0.0.3" in done.stderr


def test_without_a_gpu_the_images_are_still_listed(make_node, workspace):
    path = write(workspace / "app", ptx_module("one"))
    done = make_node(nvml="").preheat("inspect", path, status=3)
    assert "--arch" in done.stderr
    assert "sm_75 (1)" in done.stdout


def test_each_bad_file_is_named_and_the_others_are_read(tmp_path):
    program = Path("/bin/sh").read_bytes()
    member = b"a.o/".ljust(48) + b"100".ljust(10) + b"`\n"
    endless = struct.pack("<IBB", 0xFD2FB528, 0, 0x38) + b"\x02\x00\x10\x00" * 4000
    contents = {
        "text": b"#!/bin/sh\n",
        "empty": b"",
        "short-elf": program[:10],
        "half-elf": program[: len(program) // 2],
        "half-archive": b"!<arch>\n" + member + bytes(50),
        "half-fatbin": ptx_module("one")[:-20],
        "garbage-after": ptx_module("one") + b"garbage, and more than a header of it",
        "half-bundle": bundle("gfx90a")[:-2],
        "half-compressed": compressed_bundle(bundle("gfx90a"), 1, "zlib")[:-9],
        "zstd-bomb": fat_binary(image(PTX, 120, endless, ZSTD, plain_bytes=1 << 30)),
        "lz4-bomb": fat_binary(image(PTX, 120, b"tiny", LZ4, plain_bytes=1 << 30)),
        "huge-claim": fat_binary(image(PTX, 120, b"tiny", ZSTD, plain_bytes=1 << 60)),
    }
    bad = [write(tmp_path / name, content) for name, content in contents.items()]
    os.mkfifo(tmp_path / "pipe")
    bad += [tmp_path / "pipe", tmp_path / "missing"]
    done = run("--json", "--arch", "90", *bad, write(tmp_path / "good", ptx_module("one")))
    assert done.returncode == 2
    assert [line.split(": ")[1] for line in done.stderr.splitlines()] == list(map(str, bad))
    verdicts = [each["verdict"] for each in json.loads(done.stdout)["files"]]
    assert verdicts == ["UNKNOWN"] * len(bad) + ["JIT"]


def test_a_huge_sparse_file_is_finished_or_refused(tmp_path):
    huge = 1 << 40

    def elf(*sections, count=None, names=0):
        """Each section is its type, size and link. Their content lies in the hole."""
        count = len(sections) if count is None else count
        fields = (3, 62, 1, 0, 0, 64, 0, 64, 0, 0, 64, count, names)
        return b"\x7fELF\2\1\1".ljust(16, b"\0") + b"".join(
            [struct.pack("<HHIQQQIHHHHHH", *fields)]
            + [
                struct.pack("<IIQQQQIIQQ", 0, kind, 0, 0, 4096, size, link, 0, 1, 0)
                for kind, size, link in sections
            ]
        )

    def member(name, size):
        return name.ljust(48) + str(size).encode().ljust(10) + b"`\n"

    null, names, many = (0, 0, 0), (3, 16, 0), elf((0, 1 << 31, 0), count=0)
    cases = {
        "zeros": (b"", "not an executable"),
        "fat-binary": (ptx_module("one"), ""),
        "bundle": (bundle("gfx90a"), ""),
        "zstd": (compressed_bundle(b"x", 1, "zstd")[:26], "holds nothing"),
        "sections": (many, "2147483648 sections"),
        "names": (elf(null, (3, huge // 2, 0), names=1), "512 GiB for its section names"),
        "dynamic": (elf(null, names, (6, huge // 2, 1), names=1), "for its dynamic section"),
        "strings": (elf(null, names, (6, 16, 3), (3, huge // 2, 0), names=1), "dynamic strings"),
        "member": (b"!<arch>\n" + member(b"a.o/", 10**10 - 2) + many, "2147483648 sections"),
        "members": (b"!<arch>\n" + member(b"//", 10**10 - 2), "for its members' names"),
    }
    for name, (start, _) in cases.items():
        os.truncate(write(tmp_path / name, start), huge)
    with (tmp_path / "fat-binary").open("ab") as file:
        file.write(ptx_module("two"))
    files = inspect("--arch", "90", *(tmp_path / name for name in cases), status=2)["files"]
    for file, (_, cause) in zip(files, cases.values(), strict=True):
        assert cause in file["error"] if cause else file["error"] == "", file
    assert images_of(files[1]) == {("PTX", "sm_75"): 2}


def test_the_fuzzers_inputs_get_an_answer():
    inputs = sorted((REPOSITORY / "tests/fuzz/inputs").iterdir())
    files = inspect("--arch", "sm_70,gfx90a", *inputs, status=2)["files"]
    assert [bool(each["error"]) for each in files] == [".bad" in each.name for each in inputs]


@pytest.mark.parametrize(
    "option", ["--arch=hopper", "--arch=9", "--arch=gfx90a:fast", "--driver=new"]
)
def test_bad_options(option):
    assert option.partition("=")[2] in only_line(run(option, "/bin/sh"), 2)

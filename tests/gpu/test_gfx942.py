"""The HIP back end compiles for gfx942, which Debian's hipcc does not know.

It needs clang-19 and ROCm's device libraries from version 6 on: in ROCM_PATH, which may also be a
conda environment with rocm-device-libs.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

SOURCES = Path(__file__).resolve().parents[2]


def assembly_of(source, tmp_path):
    rocm = Path(os.environ.get("ROCM_PATH", "/opt/rocm"))
    folders = [rocm / "amdgcn/bitcode", rocm / "lib/amdgcn/bitcode"]
    libraries = [folder for folder in folders if (folder / "oclc_isa_version_942.bc").exists()]
    if not (libraries and shutil.which("clang++-19") and Path("/usr/include/hip").exists()):
        pytest.skip("needs clang-19, HIP's headers, and device libraries for gfx942 in ROCM_PATH")
    assembly = tmp_path / "gfx942.s"
    command = ["clang++-19", "-x", "hip", "--offload-arch=gfx942", "--cuda-device-only", "-S"]
    command += ["--rocm-path=/usr", "--hip-version=5.2.21153"]
    command += [f"--hip-device-lib-path={libraries[0]}", "-std=c++17", "-O3", "-fno-slp-vectorize"]
    command += ['-DPREHEAT_HIP_TARGETS="gfx942"', f"-I{SOURCES}", "-o", assembly]
    subprocess.run([*command, SOURCES / "kernels/gpu" / source], check=True)
    return assembly.read_text()


def test_the_kernels_compile_for_gfx942(tmp_path):
    assembly = assembly_of("gpu_device.cu", tmp_path)
    assert "v_pk_fma_f32" in assembly, "its fp32 peak needs packed multiply-adds"


def test_each_format_has_its_matrix_instruction(tmp_path):
    used = set(
        re.findall(r"v_mfma_\w+?_16x16x\d+_?(\w+)", assembly_of("tensor_module.cu", tmp_path))
    )
    assert used == {"f64", "f32", "xf32", "f16", "bf16", "fp8_fp8", "i8"}

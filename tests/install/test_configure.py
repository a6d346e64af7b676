"""What CMake refuses before anything is built, and the GPUs that it chooses."""

import os
import subprocess

import pytest

from harness import BUILD, REPOSITORY, is_sanitized


def configure(directory, *options, **variables):
    """Its exit status, and what it said as one line."""
    off = [f"-DPREHEAT_{part}=OFF" for part in ("TESTS", "CUDA", "HIP")]
    command = ["cmake", "-S", REPOSITORY, "-B", directory / "build", *off, *options]
    done = subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, check=False
    )
    return done.returncode, " ".join((done.stdout + done.stderr).split())


@pytest.mark.long
def test_a_library_that_is_too_old_is_named(tmp_path):
    (tmp_path / "hwloc.pc").write_text("Name: hwloc\nDescription: old\nVersion: 2.2.0\n")
    status, said = configure(tmp_path, PKG_CONFIG_PATH=str(tmp_path))
    assert status == 1
    assert "hwloc>=2.5" in said


def test_the_task_prolog_is_static(installation):
    is_off = "PREHEAT_STATIC_TASK_PROLOG:BOOL=OFF" in (BUILD / "CMakeCache.txt").read_text()
    if is_off or is_sanitized(installation):
        pytest.skip("this build asked for shared libraries")
    program = installation / "bin/preheat-task-prolog"
    assert b"INTERP" not in subprocess.check_output(["readelf", "--program-headers", program])


@pytest.mark.long
def test_without_a_static_protobuf_a_dynamic_task_prolog_must_be_asked_for(tmp_path):
    status, said = configure(tmp_path, "-DPROTOBUF_ARCHIVE=")
    assert status == 1
    assert "The task prolog must be static" in said
    assert configure(tmp_path, "-DPREHEAT_STATIC_TASK_PROLOG=OFF")[0] == 0


@pytest.mark.long
def test_hip_is_built_for_the_gpus_that_hipcc_knows(tmp_path):
    hipcc = tmp_path / "hipcc"
    for unknown, named, built in [
        ("gfx950", "", "gfx908 gfx90a gfx1030 gfx942"),
        ("gfx803", "gfx90a", "gfx90a"),
    ]:
        hipcc.write_text(f'#!/bin/sh\ncase "$*" in *{unknown}*) exit 1 ;; esac\n')
        hipcc.chmod(0o755)
        options = [f"-DPREHEAT_HIPCC={hipcc}", f"-DPREHEAT_HIP_ARCHITECTURES={named}"]
        status, said = configure(tmp_path, "-DPREHEAT_HIP=ON", *options)
        assert status == 0
        assert f"HIP back end: built with {hipcc} for {built} --" in said

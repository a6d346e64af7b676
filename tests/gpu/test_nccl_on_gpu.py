"""The real NCCL, with two ranks on one GPU that talk over loopback sockets. Skipped without them."""

import json
import subprocess

import pytest

from gpu.compare_allreduce import AS_TWO_HOSTS, BUILD, MPIRUN


def result_of(arguments):
    words = [*arguments.split(), "--samples", "2", "--timeout", "15s", "--json"]
    command = [*MPIRUN, "-np", "2", *AS_TWO_HOSTS, BUILD / "bin/preheat-bench", *words]
    done = subprocess.run(command, capture_output=True, text=True, timeout=40, check=False)
    for lack in ("cannot use the cuda back end", "needs GPUs", "cannot load NCCL"):
        if lack in done.stderr:
            pytest.skip(lack)
    assert done.returncode == 0, done.stdout + done.stderr
    result = json.loads(done.stdout)
    assert result["verified"]
    return result


def test_an_all_reduce_over_nccl():
    result = result_of("allreduce --library nccl --backend cuda --sizes 1M:8M")
    used = result["communication"]
    assert (used["library"], used["version"][:2], used["buffers"]) == ("NCCL", "2.", "device")
    assert used["transport"].startswith("NET/Socket")
    assert "NCCL_IB_DISABLE=1" in used["settings"]
    assert len(result["allreduce"]["points"]) == 4


def test_a_link_over_nccl():
    result = result_of("links --gpus --library nccl --message-size 1M")
    assert result["communication"]["transport"].startswith("NET/Socket")
    assert result["link_survey"]["measured_links"] == "1"

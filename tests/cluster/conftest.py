"""One four-node Slurm for each file of tests."""

import os
import shutil

import pytest

from cluster.slurm_cluster import PROGRAMS, Cluster
from harness import need, open_directory


@pytest.fixture(scope="module")
def cluster(request, installation):
    """A module's CONFIG goes into every node's preheat.toml, and its SLURM_LINES into slurm.conf."""
    if os.geteuid() != 0:
        pytest.skip("needs root")
    for program in PROGRAMS:
        need(program)
    made = Cluster(open_directory(), slurm_lines=getattr(request.module, "SLURM_LINES", ""))
    try:
        yield made.up(installation, getattr(request.module, "CONFIG", ""))
    finally:
        made.down()
        for host in made.nodes:
            print(f"--- {host}'s log\n{made.log(host)}")
        shutil.rmtree(made.directory)


@pytest.fixture
def pmix(cluster):
    if not cluster.has_pmix():
        pytest.skip("needs Slurm's PMIx plug-in")

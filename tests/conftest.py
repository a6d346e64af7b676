"""Fixtures for the tests that run the real programs."""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness import (
    NOTES_TOOL,
    Node,
    copy_installation,
    from_run_platforms,
    open_directory,
    python_with,
)


def pytest_itemcollected(item):
    if "old_release" in item.fixturenames:
        item.add_marker("old_release")


def pytest_runtest_setup(item):
    if item.get_closest_marker("root") and os.geteuid() != 0:
        pytest.skip("needs root")
    if item.get_closest_marker("gpu") and not Path("/dev/nvidiactl").exists():
        pytest.skip("needs an NVIDIA GPU")
    if item.get_closest_marker("long") and not os.environ.get("PREHEAT_FULL"):
        pytest.skip("a long run; see tests/run --full")


@pytest.fixture(scope="session")
def installation():
    path = copy_installation()
    yield path
    shutil.rmtree(path)


@pytest.fixture(scope="session")
def old_release():
    """An installation of release 0.1.0, with its stand-ins."""
    path = copy_installation(from_run_platforms("PREHEAT_OLD_RELEASE"))
    yield path
    shutil.rmtree(path)


@pytest.fixture
def workspace():
    path = open_directory()
    yield path
    shutil.rmtree(path)


@pytest.fixture
def make_node(workspace, installation):
    """Makes nodes, each a daemon with directories of its own, and stops them afterwards."""
    nodes = []

    def make(config="", *, start=True, **options):
        options.setdefault("installation", installation)
        nodes.append(Node(workspace / f"n{len(nodes) + 1}", config=config, **options))
        return nodes[-1].start() if start else nodes[-1]

    yield make
    statuses = [each.stop() for each in nodes]
    for each in nodes:
        print(f"--- {each.directory.name}'s log\n{each.log()}")
    assert set(statuses) <= {0, None}
    # An agent that a sanitizer has ended is replaced, so only the log tells.
    assert not any(re.search(r"\w+Sanitizer|runtime error:", each.log()) for each in nodes)


@pytest.fixture
def node(make_node):
    return make_node()


@pytest.fixture
def store(workspace):
    """A shared file system in which each user may make a directory."""
    path = workspace / "store"
    path.mkdir()
    path.chmod(0o1777)
    return path


@pytest.fixture
def opencl(installation):
    program = installation / "tests/bin/opencl-kernels"
    if not program.exists() or not list(Path("/etc/OpenCL/vendors").glob("pocl*")):
        pytest.skip("needs PoCL")
    return program


@pytest.fixture
def numba(installation):
    return [python_with("numba"), installation / "tests/programs/numba_functions.py"]


@pytest.fixture
def make_peer(make_node, store):
    """Makes nodes that share a store."""

    def make(config="", *, sharing="", root=store, **options):
        flags = ["--shared-store", f"{root}/{{uid}}", *options.pop("flags", [])]
        return make_node(f"{config}\n[sharing]\n{sharing}\n{NOTES_TOOL}", flags=flags, **options)

    return make

"""The folders of the product include each other in one direction only, and wait in one way."""

import re
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

from harness import REPOSITORY

AREAS = ("client", "common", "daemon", "kernels")


def sources(root: Path):
    files = (file for area in AREAS for file in (root / area).rglob("*"))
    return [file for file in files if file.suffix in (".h", ".cpp", ".cuh", ".cu")]


def included_folders(root: Path):
    """For each folder, the other folders whose headers it includes."""
    graph = defaultdict(set)
    for source in sources(root):
        folder = source.parent.relative_to(root)
        headers = map(Path, re.findall(r'^#include "(.+)"', source.read_text(), re.M))
        graph[folder] |= {each.parent for each in headers if each.parts[0] in AREAS} - {folder}
    return graph


def test_no_folders_include_each_other():
    TopologicalSorter(included_folders(REPOSITORY)).prepare()


def test_a_cycle_is_noticed(tmp_path):
    for name, other in ("ab", "ba"):
        (tmp_path / "daemon" / name).mkdir(parents=True)
        (tmp_path / "daemon" / name / "x.h").write_text(f'#include "daemon/{other}/x.h"\n')
    with pytest.raises(CycleError):
        TopologicalSorter(included_folders(tmp_path)).prepare()


def test_the_programs_share_only_common():
    for folder, others in included_folders(REPOSITORY).items():
        assert {other.parts[0] for other in others} <= {folder.parts[0], "common"}, folder


def test_the_daemon_includes_in_the_documented_order():
    manual = (REPOSITORY / "docs/architecture.md").read_text()
    table = manual.partition("| `daemon/` | Holds |\n")[2].partition("\n\n")[0]
    names = [
        name for row in table.splitlines() for name in re.findall(r"`(\S+)/`", row.split("|")[1])
    ]
    order = [Path("daemon", name) for name in names] + [Path("daemon")]
    for folder, others in included_folders(REPOSITORY).items():
        if folder.parts[0] == "daemon":
            assert not others & set(order[order.index(folder) :]), folder


def test_no_timed_wait_depends_on_the_release_of_glibc():
    """See common/condition_variable.h. The fault shows only in a build for glibc 2.28."""
    pattern = re.compile(r"std::(condition_variable(_any)?|\w*timed_mutex) \w+;")
    assert [each for each in sources(REPOSITORY) if pattern.search(each.read_text())] == []

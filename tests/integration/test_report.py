"""preheat report, from what real daemons have stored."""

import json
import os
import re
import stat
import subprocess
from html.parser import HTMLParser

import pytest

from fake_gpus import FakeGpus, nvml_text
from fleet_harness import Munged, fleet_port
from harness import ALICE, BOB, NOTES_TOOL, only_line, plain_environment

PATIENT = '[check]\ntimeout = "60s"\ndeep_load = "1s"\n'
SMALL = ["reduce", "--elements", "1000"]


class Page(HTMLParser):
    """Each section's text. It must be well formed, and refer to nothing outside itself."""

    def __init__(self, file):
        super().__init__()
        self.open, self.section, self.texts, self.tags = [], None, {}, set()
        self.feed(file.read_text())
        assert self.open == []
        assert not self.tags & {"script", "link", "img", "iframe"}

    def handle_starttag(self, tag, attrs):
        attributes = dict(attrs)
        assert attributes.get("href", "#").startswith("#")
        self.tags.add(tag)
        if tag != "meta":
            self.open.append(tag)
        if tag == "section":
            self.section = attributes["id"]

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        self.texts.setdefault(self.section, []).append(data)

    def __getitem__(self, section):
        return " ".join(" ".join(self.texts[section]).split())


@pytest.fixture
def file(workspace):
    (workspace / "pages").mkdir()
    (workspace / "pages").chmod(0o1777)
    return workspace / "pages/report.html"


def test_a_new_node_has_no_figures_and_none_are_made(node, file):
    done = node.preheat("report", "-o", file, umask=0o027)
    assert done.stdout == f"1 node without a verdict\nWrote {file}\n"
    page = Page(file)
    for section, command in {
        "verdicts": "preheat check",
        "median": "preheat bench reduce",
        "roofline": "preheat bench roofline",
        "links": "preheat bench links",
        "startup": "preheat bench reduce",
        "caches": "preheat run",
    }.items():
        assert command in page[section]
    assert "svg" not in page.tags
    assert node.json("history") == {"results": [], "verdicts": []}
    assert stat.S_IMODE(file.stat().st_mode) == 0o640


def test_a_slow_gpu_is_shown_with_its_identity_and_its_repair_too(
    make_node, workspace, installation, file
):
    gpus = FakeGpus(workspace / "installation", installation, 2)
    nvml = nvml_text(2, gpu1="throttles=128").replace("\n", " model=<script>H100\n")
    node = make_node(PATIENT, installation=gpus.directory, nvml=nvml)
    node.preheat("bench", "roofline", "--ranks", 1, "--samples", 1)
    node.preheat("bench", *SMALL, "--ranks", 1)
    gpus.set(slow="1:40")
    node.preheat("check", status=1)

    node.preheat("report", "-o", file, status=1)
    page, gpu = Page(file), node.status()["gpus"][1]
    for fact in "<script>H100", "GPU-fake-1", gpu["pci_address"], gpu["driver"], "power brake":
        assert fact in page["verdicts"]
    assert "GPU-fake-0" not in page["verdicts"]
    assert re.search(r"(59|60)% \S+ GPU 1", page["median"])
    assert re.search(r"memory 3\.09 TB/s.* reduce 1000 elements", page["roofline"])
    assert "first_kernel" in page["startup"]

    gpus.set()
    node.preheat("check", "--deep")
    for _ in range(21):  # More than a reading of the history gives by default.
        node.preheat("check", "--fresh")
    node.preheat("report", "-o", file)
    assert "1 recent check failed" in Page(file)["findings"]


def test_an_old_result_outlasts_many_newer_ones(node, file):
    node.preheat("bench", "links", "--ranks", 2, "--message-size", "64K", status=None)
    command = [
        node.installation / "bin/preheat-bench",
        *SMALL,
        "--backend",
        "cpu",
        "--threads",
        "1",
    ]
    for _ in range(21):
        subprocess.run(command, env=plain_environment(PREHEAT_RUN_DIR=node.run_dir), check=True)
    (stored,) = node.json("report", "-o", file)["nodes"]
    assert [result["request"]["benchmark"] for result in stored["results"]] == ["REDUCE", "LINKS"]
    assert re.search(r"rank 0 – [\d.]+ [kMG]B/s", Page(file)["links"])


def test_a_fleet_with_a_dead_node(make_node, workspace, installation, file):
    with Munged(workspace / "munge") as munged:
        nodes = [make_node(NOTES_TOOL + munged.config(f"127.0.0.{n}:0")) for n in (1, 2, 3)]
        names = [f"127.0.0.{n + 1}:{fleet_port(node)}" for n, node in enumerate(nodes)]
        for node in nodes[:2]:
            node.preheat("bench", *SMALL)
        nodes[0].shell_job("echo 1 > $NOTES/a")
        nodes[0].shell_job("cat $NOTES/a")
        nodes[2].stop()
        words = ["report", "-o", file, "--json", "--timeout", "30s", "-w", ",".join(names)]
        done = subprocess.run(
            [installation / "bin/preheat", *words],
            env=munged.environment(),
            capture_output=True,
            check=False,
        )
    assert done.returncode == 3, done.stderr
    assert [node["status"]["name"] for node in json.loads(done.stdout)["nodes"]] == names[:2]
    page = Page(file)
    assert f"no response {names[2]} connection refused" in page["findings"]
    assert "2 nodes, since" in page["median"]
    assert "notes 50% 1 1" in page["caches"]
    assert f"No hit or miss counted on {names[1]} " in page["caches"]


@pytest.mark.root
def test_a_users_report_has_only_their_own_caches(make_node, file):
    node = make_node(NOTES_TOOL)
    node.shell_job("echo 1 > $NOTES/a", uid=ALICE)
    node.shell_job("echo 1 > $NOTES/a; echo 2 > $NOTES/b", uid=BOB)
    for uid, misses in (ALICE, 1), (0, 3):
        node.preheat("report", "-o", file, uid=uid)
        assert f"notes 0% 0 {misses} " in Page(file)["caches"]
    assert str(ALICE) not in file.read_text()
    assert "Permission denied" in only_line(
        node.preheat("report", "-o", file, uid=BOB, status=2), 2
    )


def test_a_bad_path_is_refused_before_any_node_is_asked(make_node, file):
    node, pages = make_node(start=False), file.parent
    file.write_text("the last report")
    os.mkfifo(pages / "pipe")
    (pages / "link").symlink_to(file)
    for path, cause in {
        "": "it is empty",
        "-": "goes to a file",
        pages: "it is a directory",
        pages / "no/report.html": "its directory does not exist",
        file / "report.html": "Not a directory",
        pages / "pipe": "not a regular file",
        pages / "link": "symbolic link",
        pages / ("x" * 300): "too long",
    }.items():
        assert cause in only_line(node.preheat("report", "-o", path, status=2), 2)
    assert "--output" in only_line(node.preheat("report", status=2), 2)
    assert "no preheatd" in only_line(node.preheat("report", "-o", file, status=3), 3)
    assert file.read_text() == "the last report"
    assert sorted(os.listdir(pages)) == ["link", "pipe", "report.html"]


def test_json_needs_no_page(node):
    assert [each["status"]["name"] for each in node.json("report")["nodes"]] == [
        node.status()["name"]
    ]


def test_a_page_is_replaced_whole(node, file):
    file.write_text("the last report")
    file.chmod(0o600)
    with file.open() as reader:
        node.preheat("report", "-o", file)
        assert reader.read() == "the last report"
    assert "without a verdict" in Page(file)["findings"]
    assert (os.listdir(file.parent), stat.S_IMODE(file.stat().st_mode)) == ([file.name], 0o600)

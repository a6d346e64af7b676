"""The guards against breaking changes. tests/cluster/test_monitoring.py has the real scrapes."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import REPOSITORY, need
from monitoring.shipped import differences, listed_metrics, scraped_metrics

SCRAPE = """\
# TYPE preheat_hits_total counter
preheat_hits_total{tool="a=\\"b\\""} 1
# TYPE preheat_delay_seconds histogram
preheat_delay_seconds_bucket{le="1"} 1
# TYPE exposer_scrapes_total counter
exposer_scrapes_total 1
"""
LISTED = {
    "preheat_hits_total": ("counter", {"tool"}),
    "preheat_delay_seconds": ("histogram", set()),
}


@pytest.mark.parametrize(
    ("file", "old", "new", "complaint"),
    [
        ("health.proto", r"message Verdict \{", "message Verdict { string note = 999;", ""),
        ("node_service.proto", r"rpc GetStatus\(.*?;", "", 'RPC "GetStatus"'),
        ("bench.proto", r" checksum = ", " digest = ", 'changed name from "checksum"'),
        ("bench.proto", r"bool verified = ", "string verified = ", "changed type"),
        ("bench.proto", r"bool (verified) = (\d+);", r'reserved \2; reserved "\1";', "was deleted"),
        ("health.proto", r"\bHUNG = ", "STUCK = ", 'changed name from "HUNG"'),
    ],
)
@pytest.mark.parametrize(
    "api", sorted(Path(__file__).parent.glob("api/*")), ids=lambda api: api.name
)
def test_the_released_api_can_only_grow(tmp_path, api, file, old, new, complaint):
    proto = shutil.copytree(REPOSITORY / "proto", tmp_path / "proto")
    changed = proto / "preheat/v1" / file
    text, changes = re.subn(old, new, changed.read_text(), count=1, flags=re.S)
    assert changes == 1
    changed.write_text(text)
    command = [need("buf"), "breaking", proto, "--against", api]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == (100 if complaint else 0), done.stdout + done.stderr
    assert complaint in done.stdout


@pytest.mark.parametrize(
    ("old", "new", "complaints"),
    [
        ("} 1", "} 2", []),
        ("_hits_", "_reads_", ["preheat_hits_total is gone", "preheat_reads_total counter tool"]),
        ("hits_total counter", "hits_total gauge", ['become "preheat_hits_total gauge tool"']),
        ("{tool=", "{compiler=", ['become "preheat_hits_total counter compiler"']),
        ("{le=", '{uid="0",le=', ['become "preheat_delay_seconds histogram uid"']),
    ],
)
def test_a_changed_metric_is_noticed(old, new, complaints):
    found = differences(LISTED, scraped_metrics(SCRAPE.replace(old, new)))
    assert all(part in sentence for part, sentence in zip(complaints, found, strict=True))


def test_metrics_in_the_source_are_listed():
    """Also those that no test makes appear. A name that ends in _ is completed at run time."""
    sources = "".join(file.read_text() for file in (REPOSITORY / "daemon").rglob("*.cpp"))
    names = set(re.findall(r'(?:gauge|counters?|histograms)\(\s*"(preheat_\w+[a-z])"', sources))
    assert "preheat_gpu_info" in names
    assert names - listed_metrics().keys() == set()


def test_the_manual_has_the_listed_metrics_and_no_others():
    page = (REPOSITORY / "docs/metrics.md").read_text()
    assert set(re.findall(r"`(preheat_\w+)`", page)) == listed_metrics().keys()

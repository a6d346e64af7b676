"""Commands with -w, against real daemons and a real munged on loopback."""

import base64
import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from certificates import certificate
from fake_gpus import FakeGpus, nvml_text
from fleet_harness import Munged, fleet_address, fleet_port
from harness import (
    ALICE,
    BOB,
    NOTES_TOOL,
    REPOSITORY,
    as_user,
    descendants,
    need,
    only_line,
    slurm_job,
    wait_for,
)


@pytest.fixture
def munged(workspace):
    with Munged(workspace / "munge") as running:
        yield running


@pytest.fixture
def preheat(munged, installation):
    """Runs the client as on a login node."""

    def run(*words, status=0, uid=None, **variables):
        done = subprocess.run(
            [installation / "bin/preheat", *map(str, words)],
            env=munged.environment() | variables,
            capture_output=True,
            text=True,
            timeout=60,
            check=False,
            cwd="/",
            **as_user(uid),
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


@pytest.fixture
def trio(make_node, munged):
    """Three nodes, 127.0.0.[1-3], with one port."""

    def make(config=""):
        first = make_node(config + munged.config())
        port = fleet_port(first)
        others = [make_node(config + munged.config(f"127.0.0.{n}:{port}")) for n in (2, 3)]
        return [first, *others], ["-w", "127.0.0.[1-3]", "--port", port]

    return make


def test_the_listener_is_off_by_default(node):
    listening = subprocess.check_output([need("ss"), "-Hltnp"], text=True).splitlines()
    ours = [line.split()[3] for line in listening if f"pid={node.process.pid}," in line]
    assert ours == [node.metrics_address()]


def test_health_lists_only_the_unhealthy_and_status_keeps_its_exit_status(
    make_node, munged, preheat, installation, workspace
):
    gpus = FakeGpus(workspace / "installation", installation, 2)
    config = '[check]\ntimeout = "60s"\n' + munged.config()
    good, bad = (make_node(config, installation=gpus.directory, nvml=nvml_text(2)) for _ in "12")
    hosts = ["-w", f"{fleet_address(good)},{fleet_address(bad)}"]

    def health(*words, status):
        return preheat("health", *hosts, *words, status=status, PATH="").stdout  # No Slurm.

    assert health(status=0).endswith("0 nodes unhealthy, 0 healthy, 2 not checked yet\n")
    good.preheat("check")
    gpus.set(slow="1:40")
    (fault,) = bad.json("check", status=1)["findings"][1]["faults"]
    bad.preheat("check", status=1)
    report = json.loads(health("--json", status=1))
    assert [(each["name"], report["healthy_count"]) for each in report["nodes"]] == [
        (fleet_address(bad), 1)
    ]
    assert report["nodes"][0]["faults"][0]["first_seen_at"] == fault["first_seen_at"]
    assert f"preheat check --deep -w {fleet_address(bad)}\n" in health(status=1)
    assert "serial 1650124000001" in bad.preheat("health", status=1, env={"PATH": ""}).stdout
    preheat("status", *hosts)
    bad.stop()
    assert health(status=3).endswith("0 nodes unhealthy, 1 healthy, 1 without a response\n")


def test_equal_answers_fold_and_dead_nodes_are_named(trio, preheat):
    nodes, hosts = trio()
    lines = preheat("status", *hosts).stdout.splitlines()
    assert lines[0] == "127.0.0.[1-3] (3 nodes)"
    assert lines[-1] == "3 of 3 nodes responded: 0 GPUs, 0 jobs running"

    nodes[1].stop()
    nodes[2].process.send_signal(signal.SIGSTOP)
    lines = preheat("status", *hosts, "--timeout", "2s", status=3).stdout.splitlines()
    assert lines[0].startswith("No response from 127.0.0.2: connection refused")
    assert lines[1:3] == ["No response from 127.0.0.3: preheatd timed out", "127.0.0.1"]
    nodes[2].process.send_signal(signal.SIGCONT)
    report = json.loads(preheat("status", *hosts, "--json", status=3).stdout)
    assert [node["name"] for node in report["nodes"]] == ["127.0.0.1", "127.0.0.3"]
    assert [node["node"] for node in report["unanswered"]] == ["127.0.0.2"]


def test_the_client_learns_its_route_from_the_daemons_file(make_node, munged, preheat, workspace):
    config = workspace / "login.toml"
    config.write_text(munged.config(fleet_address(make_node(munged.config()))))
    hosts = workspace / "hosts"
    hosts.write_bytes(b"\xef\xbb\xbf# rack 1\r\nLocalHost \r\nlocalhost # again\r\n")
    variables = {"PREHEAT_CONFIG": str(config), "PREHEAT_MUNGE_SOCKET": ""}
    assert "1 of 1 node responded" in preheat("status", "-w", f"^{hosts}", **variables).stdout
    # A login node's proxy is for the world outside.
    preheat("status", "-w", "127.0.0.1", https_proxy="http://127.0.0.1:1", **variables)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["-w", "gpu[9-1]"], "runs backwards; write 1-9"),
        (["-w", "gpu[1-99999999999]"], "more than 65536 nodes"),
        (["-w", ""], "names no node"),
        (["-p", ","], "it is empty"),
        (["-w", "^/nonexistent"], "No such file"),
        (["-w", "127.0.0.1:x"], "not a port"),
        (["-w", "127.0.0.1", "--tls-authority", "/dev/null"], "holds no certificate"),
    ],
)
def test_bad_usage_gets_one_line(preheat, words, cause):
    assert cause in only_line(preheat("status", *words, status=2), 2)


def test_a_slip_in_a_login_nodes_files_is_named_by_its_line(preheat, workspace):
    file = workspace / "file"
    file.write_text('\n[Fleet]\nlisten = ":1"\n')
    done = preheat("status", "-w", "127.0.0.1", status=2, PREHEAT_CONFIG=str(file))
    assert 'file:2: unknown key "Fleet"; did you mean "fleet"?' in only_line(done, 2)
    file.write_text("# rack 1\rn1\rn[3-2]\r")
    assert 'file:3: "n[3-2]"' in only_line(preheat("status", "-w", f"^{file}", status=2), 2)


def test_trouble_with_munge_is_named(make_node, munged, preheat, workspace):
    node = make_node(munged.config())
    words = ["status", "-w", fleet_address(node)]
    missing = preheat(*words, status=3, PREHEAT_MUNGE_SOCKET=str(workspace / "none"))
    assert "MUNGE, which failed here" in only_line(missing, 3)
    with Munged(workspace / "other") as other:
        foreign = preheat(*words, status=2, PREHEAT_MUNGE_SOCKET=str(other.socket))
    assert "is the key the same" in foreign.stdout


def test_a_credential_is_good_for_one_request_to_one_node_once(make_node, munged):
    first, second = make_node(munged.config()), make_node(munged.config())

    def encode(node, method, request=b""):
        target = f"{fleet_address(node)} on {socket.gethostname().partition('.')[0]}"
        fields = [target.encode(), f"preheat.v1.{method}Request".encode(), request]
        payload = b"".join(bytes([8 * n + 10, len(each)]) + each for n, each in enumerate(fields))
        return subprocess.check_output([need("munge"), "-S", munged.socket], input=payload).decode()

    def call(node, method, credential="", request="{}"):
        schema = ["-import-path", REPOSITORY / "proto", "-proto", "preheat/v1/node_service.proto"]
        header = ["-H", f"preheat-warrant: {credential.strip()}"] if credential else []
        command = [need("grpcurl"), "-plaintext", *schema, *header, "-d", request]
        command += [fleet_address(node), f"preheat.v1.NodeService/{method}"]
        done = subprocess.run(
            command, capture_output=True, text=True, timeout=60, check=False, env={}
        )
        return done.stdout + done.stderr

    once = encode(first, "GetStatus")
    assert '"version"' in call(first, "GetStatus", once)
    assert "used before" in call(first, "GetStatus", once)
    assert "another node" in call(second, "GetStatus", encode(first, "GetStatus"))
    assert "another method" in call(first, "ClearCaches", encode(first, "GetStatus"))
    others = '{"owner": {"uid": 5}}'
    assert "another request" in call(first, "ClearCaches", encode(first, "ClearCaches"), others)
    assert "no MUNGE credential" in call(first, "GetStatus")
    assert "malformed" in call(first, "GetStatus", base64.b64encode(b"nonsense").decode())
    for method in "StartJob", "FinishJob":
        assert "only on the unix socket" in call(first, method, encode(first, method))
    listing = [need("grpcurl"), "-plaintext", fleet_address(first), "list"]
    assert subprocess.run(listing, capture_output=True, check=False, env={}).returncode != 0


def test_idle_connections_lock_nobody_out(make_node, munged, preheat):
    node = make_node(munged.config())
    with contextlib.ExitStack() as stack:
        address = ("127.0.0.1", fleet_port(node))
        idle = [stack.enter_context(socket.create_connection(address, 5)) for _ in range(400)]
        preheat("status", "-w", fleet_address(node))
        assert not node.shell_job("true")["unmanaged_reason"]
        with contextlib.suppress(ConnectionResetError):
            while idle[0].recv(4096):  # Times out unless the daemon has closed it.
                pass


def test_tls(make_node, munged, preheat, workspace):
    ours, key = certificate(workspace, "localhost")
    others, other_key = certificate(workspace, "other")
    node = make_node(munged.config(more=f'tls_certificate = "{ours}"\ntls_key = "{key}"'))
    words = ["status", "--port", fleet_port(node), "-w"]
    preheat(*words, "localhost", "--tls-authority", ours)
    preheat(*words, "localhost", PREHEAT_CONFIG=str(node.config_file))
    assert "another name" in preheat(*words, "127.0.0.1", "--tls-authority", ours, status=3).stdout
    untrusted = preheat(*words, "localhost", "--tls-authority", others, status=3)
    assert ("handshake failed" in untrusted.stdout, untrusted.stderr) == (True, "")
    assert "if it uses TLS" in preheat(*words, "127.0.0.1", status=3).stdout

    mismatched = munged.config(more=f'tls_certificate = "{ours}"\ntls_key = "{other_key}"')
    command = make_node(mismatched, start=False).daemon_command()
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert (done.returncode, "is not the key of" in done.stderr) == (2, True)


def test_ipv6(make_node, munged, preheat):
    if "ip6-localhost" not in Path("/etc/hosts").read_text():
        pytest.skip("needs ip6-localhost in /etc/hosts")
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("needs IPv6")
    preheat("status", "-w", f"ip6-localhost:{fleet_port(make_node(munged.config('[::1]:0')))}")


def test_checks_and_history_fan_out(trio, preheat):
    nodes, hosts = trio()
    nodes[0].preheat("bench", "reduce", "--elements", "1000", "--backend", "cpu")
    report = json.loads(preheat("history", *hosts, "--json").stdout)
    assert [len(node["history"]["results"]) for node in report["nodes"]] == [1, 0, 0]
    assert "run by an operator on 127.0.0.[2-3]" in preheat("history", *hosts).stdout
    assert preheat("check", "--reset-baseline", *hosts).stdout.startswith("127.0.0.[1-3]")


@pytest.mark.root
def test_users_reach_only_their_own(make_node, munged, preheat):
    node = make_node(f"operators_group = {BOB}\n{NOTES_TOOL}{munged.config()}")
    hosts = ["-w", fleet_address(node)]
    own = node.shell_job("echo x > $NOTES/a.txt", uid=ALICE)
    others = node.shell_job("echo x > $NOTES/b.txt", uid=61003)

    def listed(uid):
        report = json.loads(preheat("cache", "list", *hosts, "--json", uid=uid).stdout)
        return {cache["uid"] for cache in report["nodes"][0]["list"]["caches"]}

    assert (listed(ALICE), listed(BOB), listed(0)) == ({ALICE}, {ALICE, 61003}, {ALICE, 61003})
    assert "1 miss" in preheat("job", own["id"], *hosts, uid=ALICE).stdout
    assert "another user" in preheat("job", others["id"], *hosts, uid=ALICE, status=2).stdout
    for words in ["check"], ["check", "--reset-baseline"], ["cache", "clear", "--user", 61003]:
        assert "only root and the operators" in preheat(*words, *hosts, uid=ALICE, status=2).stdout
    assert "Cleared" in preheat("cache", "clear", "--user", 61003, *hosts, uid=BOB).stdout


def node_with_directory(make_node, munged, workspace):
    """Only Alice has an account. The daemon's /etc/group is `group` in the workspace."""
    (workspace / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files\n")
    (workspace / "passwd").write_text(f"alice:x:{ALICE}:{ALICE}::/:/bin/false\n")
    node = make_node(f"operators_group = 61100\n{munged.config()}", start=False)
    script = 'for f in nsswitch.conf passwd group; do mount --bind "$0/$f" /etc/$f; done; exec "$@"'
    command = ["unshare", "--mount", "sh", "-ec", script, workspace, *node.daemon_command()]
    node.daemon_command = lambda: command
    return node.start()


@pytest.mark.root
def test_a_supplementary_group_makes_an_operator(make_node, munged, preheat, workspace):
    (workspace / "group").write_text("operators:x:61100:alice\n")
    node = node_with_directory(make_node, munged, workspace)
    words = ["check", "--reset-baseline", "-w", fleet_address(node)]
    preheat(*words, uid=ALICE)
    assert "only root and the operators" in preheat(*words, uid=BOB, status=2).stdout


@pytest.mark.root
def test_a_hung_group_lookup_fails_closed_and_stalls_nobody_else(
    make_node, munged, preheat, workspace
):
    os.mkfifo(workspace / "group")  # Opening it blocks, since it has no writer.
    node = node_with_directory(make_node, munged, workspace)
    words = ["history", "--timeout", "30s", "-w", fleet_address(node)]

    def probes():
        return descendants(node.process.pid, "preheat-helper probe")

    with ThreadPoolExecutor(8) as pool:
        calls = [pool.submit(preheat, *words, uid=ALICE, status=3) for _ in range(8)]
        wait_for(probes)
        preheat(*words, uid=BOB)
        preheat(*words)
        node.preheat("history", uid=ALICE)
        for call in calls:
            message = f"cannot look up the groups of uid {ALICE}: the look-up timed out after 3"
            assert message in call.result().stdout
    wait_for(lambda: not probes())


@pytest.mark.root
def test_more_endpoints_than_the_fanout():
    need("munged")
    script = [sys.executable, REPOSITORY / "tests/time_fleet_status.py", "--runs", "1"]
    run = json.loads(subprocess.check_output([*script, "--endpoints", "150"], timeout=120))
    assert (run["answered"], run["named_the_dead"], run["status"]) == (140, True, 3)


@pytest.mark.root
def test_jobs_on_many_nodes_are_listed_once_and_for_their_users(trio, preheat):
    nodes, hosts = trio()
    for node, number, uid in (nodes[0], 7, ALICE), (nodes[1], 7, ALICE), (nodes[1], 8, BOB):
        node.preheat("disable", "checks")
        for hook in "prolog", "epilog":
            node.preheat("hook", hook, env=slurm_job(number, uid))

    def listed(**options):
        report = json.loads(preheat("jobs", *hosts, "--json", **options).stdout)
        return {job["id"]: job["nodes"] for job in report["jobs"]}

    alices = {"7": ["127.0.0.1", "127.0.0.2"]}
    assert listed() == alices | {"8": ["127.0.0.2"]}
    assert listed(uid=ALICE) == alices
    nodes[2].stop()
    lines = preheat("jobs", *hosts, status=3).stdout.splitlines()
    assert lines[0].startswith("No response from 127.0.0.3")
    assert lines[-1].startswith("2 jobs in the last 24.0 h on the nodes that responded")


@pytest.mark.root
def test_operators_switch_features_on_many_nodes(trio, preheat):
    nodes, hosts = trio(f"operators_group = {BOB}\n")
    done = preheat("disable", "drain", *hosts, uid=ALICE, status=2)
    assert done.stdout.startswith("127.0.0.[1-3] (3 nodes): only root and the operators")
    assert "PREHEAT_DISABLE=1" in only_line(nodes[0].preheat("disable", uid=ALICE, status=2), 2)
    assert nodes[0].status()["disabled"] == []

    done = preheat("disable", "drain", "caches", *hosts, uid=BOB)
    assert done.stdout == "127.0.0.[1-3] (3 nodes)\n  Disabled: caches, drain\n"
    assert not nodes[1].prolog_gets_caches(7)
    assert f"uid {BOB} has disabled drain" in nodes[1].log()
    assert nodes[0].preheat("enable", "drain", uid=BOB).stdout == "Disabled on this node: caches\n"

    nodes[2].stop()
    report = json.loads(preheat("enable", "caches", *hosts, "--json", status=3).stdout)
    assert [node["switched"]["disabled"] for node in report["nodes"]] == [[], ["drain"]]
    assert [(each["node"], each["responded"]) for each in report["unanswered"]] == [
        ("127.0.0.3", False)
    ]
    assert "only root" in only_line(nodes[2].preheat("enable", uid=BOB, status=2), 2)


def test_a_node_of_the_first_release_cannot_be_switched_from_afar(
    make_node, munged, preheat, old_release
):
    old = make_node(munged.config(), installation=old_release, start=False)
    old.kernel_log.file = None
    address = fleet_address(old.start())
    done = preheat("disable", "-w", address, status=3)
    assert (
        done.stdout == f"{address}: preheatd is too old for this command; upgrade and restart it\n"
    )
    assert old.status()["disabled"] == []


@pytest.mark.root
def test_a_node_that_refuses_has_responded(make_node, munged, preheat, workspace):
    with Munged(workspace / "other") as other:
        nodes = make_node(munged.config()), make_node(other.config())
        hosts = ["-w", ",".join(map(fleet_address, nodes))]
        page = workspace / "page.html"
        for words, total in [
            (["status"], "2 of 2 nodes responded, 1 with an error: "),
            (["health"], "1 not checked yet, 1 refused the request\n"),
            (["jobs"], "on the other nodes\n"),
            (["report", "-o", page], "1 node refused the request"),
        ]:
            text = preheat(*words, *hosts, status=2, PATH="").stdout
            assert total in text
            assert "response" not in text
        assert ">refused<" in page.read_text()
        assert "no response" not in page.read_text()

    # This node's daemon now lacks its munged, which is an error and no refusal.
    text = preheat("health", *hosts, status=3, PATH="").stdout
    assert text.startswith(f"{fleet_address(nodes[1])}: ")
    assert text.endswith("1 responded with an error\n")


def test_every_command_that_takes_hosts_takes_slurms_too(preheat):
    manual = preheat("--manual").stdout.replace("\\", "")
    options = "--nodelist", "--partition", "--all-nodes"
    assert len({manual.count(f"fB{option}fR") for option in options}) == 1
    assert manual.count("fB--all-nodesfR") >= 12


def test_a_host_file_of_absurd_size_is_refused(preheat, workspace):
    sparse, repeats, endless_range = (workspace / name for name in "abc")
    sparse.write_text("n1\n")
    os.truncate(sparse, 1 << 40)
    repeats.write_text("".join(f"n[{first % 999}-{first + 9000}]\n" for first in range(50_000)))
    endless_range.write_text("n[\n" + "1,\n" * 100_000)
    for file, cause in [
        (sparse, "too large for a host list; the maximum is 8.00 MiB"),
        ("/dev/zero", "too large for a host list"),
        (repeats, "with repeats, that makes more than 262144 names"),
        (endless_range, "a [ has no ]"),
    ]:
        assert cause in only_line(preheat("status", "-w", f"^{file}", status=2), 2)

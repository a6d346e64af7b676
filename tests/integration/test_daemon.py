"""preheatd's life, its configuration and its socket."""

import json
import signal
import socket
import sqlite3
import subprocess

import pytest

from harness import ALICE, BOB, need, only_line, plain_environment


def daemon(installation, *arguments):
    command = [installation / "bin/preheatd", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=30, check=False)


def test_sigterm_ends_it_cleanly(node):
    node.shell_job("true")
    assert node.stop() == 0
    assert not (node.run_dir / "preheat.sock").exists()
    assert (node.run_dir / "cache").is_dir()
    assert "no preheatd is running" in only_line(node.preheat("history", status=3), 3)


@pytest.mark.parametrize(
    ("flag", "name", "purpose"),
    [
        ("--run-dir", "run", "run"),
        ("--state-dir", "state", "state"),
        ("--local-dir", "local", "cache"),
    ],
)
def test_a_second_daemon_on_any_of_its_directories_is_refused(node, make_node, flag, name, purpose):
    second = make_node(start=False, flags=[flag, node.directory / name])
    line = only_line(daemon(node.installation, *second.daemon_command()[1:]), 2)
    assert f"another preheatd (pid {node.process.pid})" in line
    assert f"its {purpose} directory" in line
    assert node.status()["cache"]["unmanaged_reason"] == ""


def test_it_starts_again_after_kill_9(node):
    node.stop(signal.SIGKILL)
    assert node.start().status()["name"] == socket.gethostname().split(".")[0]


def test_a_taken_metrics_port_is_an_error(node, make_node):
    second = make_node(start=False, flags=["--metrics-listen", node.metrics_address()])
    done = daemon(node.installation, *second.daemon_command()[1:])
    assert done.returncode == 2
    assert "the port is taken" in done.stderr.splitlines()[-1]


def test_a_run_directory_that_others_can_write_is_refused(installation, workspace):
    workspace.chmod(0o777)
    line = only_line(daemon(installation, "--run-dir", workspace / "run"), 2)
    assert f"other users can write to {workspace}" in line


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('[cache]\n\nmax_sise = "1G"', ':3: unknown key "max_sise"; did you mean "max_size"?'),
        ('[cache]\nmax_size = "lots"', ':2: max_size: "lots" is not a size'),
        ("[cache]\nmax_size = 20G", ":2: Error while parsing decimal integer"),
        ('metrics_listen = "9748"', ':1: metrics_listen: "9748" is not HOST:PORT'),
    ],
)
def test_a_bad_config_gets_one_line(installation, workspace, text, complaint):
    (workspace / "bad.toml").write_text(text)
    line = only_line(daemon(installation, "--config", workspace / "bad.toml", "--check-config"), 2)
    assert line.startswith(f"preheatd: {workspace}/bad.toml:")
    assert complaint in line


def test_check_config_starts_nothing(installation, workspace):
    done = daemon(installation, "--check-config", "--run-dir", workspace / "run")
    assert (done.returncode, done.stdout) == (0, "the configuration is good\n")
    assert not (workspace / "run").exists()
    assert "No such file" in only_line(daemon(installation, "--config", workspace / "none"), 2)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("", "name a command"),
        ("staus", 'unknown command "staus"; did you mean "status"?'),
        ("status --jsno", 'unknown option "--jsno"; did you mean "--json"?'),
        ("bench", "name a command"),
        ("bench reduce --ranks 0", "--ranks: 0 is too small"),
        ("bench reduce --ranks 100000", "ranks: 100000 is too large"),
        ("bench reduce --elements -5", '--elements: "-5" is not a whole number'),
        ("bench stencil --size 10", '--size: "10" is not'),
        ("run", "COMMAND is required"),
        ("job nothing", 'has no record of job "nothing"'),
        ("cache sync", "sharing is off"),
        ("cache prune --unused-for soon", '"soon" is not a duration'),
        ("cache prune --unused-for 7", '"7" needs a unit'),
        ("bench reduce --time 10", '"10" needs a unit'),
    ],
)
def test_bad_usage_gets_one_line(node, arguments, complaint):
    assert complaint in only_line(node.preheat(*arguments.split(), status=2), 2)


def test_a_damaged_database_is_set_aside(node):
    node.stop()
    database = node.directory / "state/preheat.db"
    database.write_bytes(b"not a database" * 1000)
    node.start().shell_job("true")
    (aside,) = database.parent.glob("*.damaged-*[0-9]")
    assert aside.read_bytes().startswith(b"not a database")
    assert node.metric("preheat_state_errors_total") == 1


def test_a_newer_database_is_left_alone(node):
    node.stop()
    with sqlite3.connect(node.directory / "state/preheat.db") as database:
        assert database.execute("PRAGMA user_version").fetchone() == (1,)
        database.execute("PRAGMA user_version = 2")
    database.close()
    assert "has format 2" in only_line(daemon(node.installation, *node.daemon_command()[1:]), 2)


def test_grpcurl_lists_and_calls_the_api(node):
    def grpcurl(*words, request="{}"):
        address = f"unix://{node.run_dir}/preheat.sock"
        command = [need("grpcurl"), "-plaintext", "-d", request, address, *words]
        return subprocess.check_output(command, text=True, env=plain_environment(), timeout=60)

    services = grpcurl("list").split()
    assert {"preheat.v1.NodeService", "grpc.health.v1.Health"} <= set(services)
    assert "preheat.v1.NodeService.RunBenchmark" in grpcurl("list", "preheat.v1.NodeService")
    assert json.loads(grpcurl("grpc.health.v1.Health/Check")) == {"status": "SERVING"}
    status = json.loads(grpcurl("preheat.v1.NodeService/GetStatus"))["status"]
    assert status["cache"]["path"] == str(node.run_dir / "cache")
    request = '{"ranks": 2, "request": {"benchmark": "REDUCE", "elements": 1000}}'
    assert '"verified": true' in grpcurl("preheat.v1.NodeService/RunBenchmark", request=request)


@pytest.mark.root
def test_the_socket_knows_its_caller(make_node):
    node = make_node(f"operators_group = {BOB}")
    job = node.shell_job("true", uid=ALICE)
    assert job["uid"] == ALICE
    assert "operators" in only_line(node.preheat("bench", "reduce", uid=ALICE, status=2), 2)
    assert "operators" in only_line(
        node.preheat("cache", "clear", "--user", BOB, uid=ALICE, status=2), 2
    )
    assert "another user" in only_line(node.preheat("job", job["id"], uid=61003, status=2), 2)
    assert node.json("cache", "list", uid=61003)["caches"] == []
    assert node.json("job", job["id"], uid=BOB)["nodes"][0]["uid"] == ALICE
    assert node.json("bench", "reduce", "--elements", 10, uid=BOB)["verified"]


@pytest.mark.root
def test_an_ordinary_users_daemon_serves_that_user_alone(make_node):
    node = make_node(uid=ALICE)
    assert node.shell_job("true")["unmanaged_reason"] == ""
    assert node.json("bench", "reduce", "--elements", 10, "--ranks", 2)["verified"]
    assert "Permission denied" in only_line(node.preheat("status", uid=BOB, status=3), 3)
    assert "neither root nor you" in only_line(node.preheat("status", uid=0, status=2), 2)

"""The manual's Python clients work as they are printed, with this test's paths and port."""

import os
import pwd
import shutil
import subprocess

import pytest

from certificates import ClientAuthority, replaced, tls_config
from fleet_harness import Munged, fleet_port
from harness import REPOSITORY, code_blocks, need, plain_environment, python_with


@pytest.fixture(scope="module")
def stubs(tmp_path_factory):
    """Made from the public files alone, which are the ones that are installed."""
    need("grpc_python_plugin")
    directory = tmp_path_factory.mktemp("stubs")
    shutil.copytree(REPOSITORY / "proto/preheat/v1", directory / "proto/preheat/v1")
    (command,) = code_blocks("api.md", "Python stubs", "sh")
    command = replaced(command, {"/usr/share/preheat": directory})
    subprocess.run(["sh", "-ec", command], cwd=directory, check=True)
    return directory


def run_client(stubs, node, heading, changes):
    (program,) = code_blocks("api.md", heading, "python")
    command = [python_with("grpc"), "-c", replaced(program, changes)]
    with node.running_job():
        output = subprocess.check_output(command, cwd=stubs, env=plain_environment(), text=True)
    assert output == f"{node.status()['name']} runs 1 jobs\n"


def test_over_the_socket(stubs, node):
    run_client(stubs, node, "Over the socket", {"/run/preheat": node.run_dir})


def test_over_tcp_with_munge(stubs, make_node, workspace):
    with Munged(workspace / "munge") as munged:
        node = make_node(munged.config())
        changes = {"9747": fleet_port(node), "gpu07": "127.0.0.1"}
        changes['"munge"'] = f'"munge", "-S", "{munged.socket}"'
        run_client(stubs, node, "Over TCP with MUNGE", changes)


def test_over_tcp_with_a_certificate(stubs, make_node, workspace):
    authority = ClientAuthority(workspace / "authority")
    own, key = authority.issue(pwd.getpwuid(os.geteuid()).pw_name)
    node = make_node(Munged(workspace / "none").config(more=tls_config(workspace, authority)))
    changes = {"gpu07:9747": f"localhost:{fleet_port(node)}", "alice.crt": own, "alice.key": key}
    changes["/etc/preheat/node.crt"] = workspace / "localhost.crt"
    run_client(stubs, node, "Over TCP with a certificate", changes)

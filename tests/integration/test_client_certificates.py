"""-w where there is no MUNGE: a TLS client certificate names the caller."""

import os
import pwd
import socket

import pytest

from certificates import ClientAuthority, certificate, tls_config
from diagnosis import Diagnosis
from fleet_harness import Munged, fleet_port
from harness import ALICE, only_line

pytestmark = pytest.mark.root


@pytest.fixture
def authority(workspace):
    return ClientAuthority(workspace / "authority")


@pytest.fixture
def absent_munged(workspace):
    return Munged(workspace / "munge")


@pytest.fixture
def node(make_node, absent_munged, authority, workspace):
    """The user nobody is an operator, and the user daemon is not."""
    operators = f"operators_group = {pwd.getpwnam('nobody').pw_gid}\n"
    return make_node(operators + absent_munged.config(more=tls_config(workspace, authority)))


def ask(node, *words, files=None, status=0, **variables):
    """As on a login node that has the same configuration."""
    flags = ["--tls-client-certificate", files[0], "--tls-client-key", files[1]] if files else []
    hosts = ["-w", "localhost", "--port", fleet_port(node)]
    environment = {"PREHEAT_CONFIG": str(node.config_file)} | variables
    return node.preheat(*words, *hosts, *flags, status=status, env=environment)


def test_a_certificate_gives_the_rights_of_the_user_that_it_names(node, authority):
    root, operator, user = map(authority.issue, ["root", "nobody", "daemon"])
    own = node.shell_job("true", uid=pwd.getpwnam("daemon").pw_uid)["id"]
    others = node.shell_job("true", uid=ALICE)["id"]
    for files in root, operator:
        ask(node, "check", "--reset-baseline", files=files)
        ask(node, "job", others, files=files)
    ask(node, "job", own, files=user)
    assert "another user" in ask(node, "job", others, files=user, status=2).stdout
    refusal = ask(node, "check", "--reset-baseline", files=user, status=2)
    assert "only root and the operators" in refusal.stdout


@pytest.mark.parametrize(
    ("subject", "cause"),
    [
        ("/CN=gpu07", '"gpu07", who is no user of this node'),
        ("/CN=0", '"0", who is no user of this node'),
        ("/O=root", "needs the user's name as its common name"),
    ],
)
def test_a_certificate_that_names_no_user_is_refused(node, authority, subject, cause):
    assert cause in ask(node, "status", files=authority.issue("x", subject), status=2).stdout


def test_only_the_client_authority_counts(node, workspace):
    foreign = ClientAuthority(workspace / "other").issue("root")
    for files in foreign, certificate(workspace, "root"):
        done = ask(node, "status", files=files, status=3)
        assert ("tls_client_authority" in done.stdout, done.stderr) == (True, ""), done.stdout


def test_a_node_that_takes_no_certificates_says_so(make_node, absent_munged, authority, workspace):
    keys = tls_config(workspace, authority).rpartition("\n")[0]
    node = make_node(absent_munged.config(more=keys))
    done = ask(node, "status", files=authority.issue("root"), status=2)
    assert "client certificates need tls_client_authority" in done.stdout


def test_the_environment_or_the_file_names_it_and_munge_still_works(node, authority, absent_munged):
    own, key = authority.issue("root")
    assert "give --tls-client-certificate" in only_line(ask(node, "status", status=3), 3)
    ask(node, "status", PREHEAT_TLS_CLIENT_CERTIFICATE=str(own), PREHEAT_TLS_CLIENT_KEY=str(key))
    own.write_text(own.read_text() + key.read_text())
    node.reload(node.config_file.read_text() + f'tls_client_certificate = "{own}"\n')
    ask(node, "status")
    with absent_munged:
        ask(node, "status", "--tls-client-certificate", "off")


def test_a_slip_on_the_login_node_gets_one_line(node, authority):
    (own, key), (_, other_key) = authority.issue("root"), authority.issue("daemon")

    def complaint(files, *words):
        return only_line(ask(node, "status", *words, files=files, status=2), 2)

    assert "is not the key of" in complaint((own, other_key))
    assert "holds no unencrypted key" in complaint(None, "--tls-client-certificate", own)
    assert "needs --tls-client-certificate" in complaint(None, "--tls-client-key", key)
    assert "No such file" in complaint((own, key.with_name("none")))
    assert "needs TLS" in complaint((own, key), "--tls-authority", "off")
    assert "has expired" in complaint(authority.issue("nobody", days=-1))


def test_a_slip_on_the_node_keeps_the_old_settings(node, authority):
    good = node.config_file.read_text()
    node.reload(good.replace(str(authority.file), os.devnull))
    assert "/dev/null holds no certificate" in node.problems()
    node.reload(good.replace("tls_certificate", "#").replace("tls_key", "#"))
    assert "tls_client_authority needs tls_certificate" in node.problems()
    node.config_file.write_text(good)  # For the client.
    ask(node, "status", files=authority.issue("root"))


def test_the_doctor_does_not_miss_munge(make_node, absent_munged, authority, workspace):
    keys = tls_config(workspace, authority)
    own, key = certificate(workspace, socket.gethostname().partition(".")[0])
    keys = keys.replace(f"{workspace}/localhost.crt", str(own))
    keys = keys.replace(f"{workspace}/localhost.key", str(key))
    node = make_node('[bench]\nmpirun = "/none"\n' + absent_munged.config(more=keys), nvml="")
    node.reload(node.config_file.read_text().replace(':0"', f':{fleet_port(node)}"'))
    words = ["doctor", "--json", "--config", node.config_file, "--timeout", "60s"]
    found = Diagnosis(node.preheat(*words, status=None))
    assert "preheatd responds" in found.on("fleet", "OK")
    assert "needs it here" in found.on("munge", "SKIPPED")

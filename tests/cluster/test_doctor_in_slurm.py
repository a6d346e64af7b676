"""The doctor in a real Slurm. A changed slurm.conf is a file of its own, named by $SLURM_CONF."""

import os
import shutil
import signal

import pytest

from diagnosis import Diagnosis
from harness import ALICE, all_gone, wait_for

CONFIG = '[fleet]\nlisten = "0.0.0.0:9747"\n[drain]\nenabled = true\n'
HOOKS = {"prolog", "task-prolog", "epilog", "health-check"}
SHIPPED = "/etc/preheat/slurm"


def controller_of(cluster):
    return int(cluster.on("ctl", "cat", "/run/slurmctld.pid").stdout)


@pytest.fixture(scope="module", autouse=True)
def with_health_check(cluster):
    """The other tests run it by hand. Here it is set as shipped, but seldom runs."""
    file = cluster.directory / "etc/slurm/slurm.conf"
    text = file.read_text().replace("#HealthCheck", "HealthCheck").replace("=300", "=30000")
    file.write_text(text + "SlurmctldParameters=enable_configless\n")
    # Only a restart turns configless mode on.
    controller = controller_of(cluster)
    os.kill(controller, signal.SIGTERM)
    wait_for(lambda: all_gone([controller]))
    cluster.on("ctl", "slurmctld")
    cluster.wait_until_idle()


@pytest.fixture
def site(cluster, request):
    """A directory for a site's own files."""
    path = cluster.directory / request.node.name
    path.mkdir()
    return path


def doctor(cluster, host="n1", *, before=(), timeout="60s", **how):
    words = [*before, "preheat", "doctor", "--json", "--timeout", timeout]
    return Diagnosis(cluster.on(host, *words, status=None, **how))


def doctor_with(cluster, site, *lines, **how):
    """Each line takes the place of the one with its key. A bare key only removes that."""
    keys = [line.partition("=")[0] for line in lines]
    usual = (cluster.directory / "etc/slurm/slurm.conf").read_text().splitlines()
    kept = [line for line in usual if line.partition("=")[0] not in keys]
    (site / "slurm.conf").write_text(
        "\n".join([*kept, *(each for each in lines if "=" in each), ""])
    )
    return doctor(cluster, env={"SLURM_CONF": site / "slurm.conf"}, **how)


def assert_clean(cluster, found):
    assert found.topics("FAULT") == (set() if cluster.has_pmix() else {"srun"}), found
    assert not found.topics("COULD_NOT_TELL"), found


def script(path, text, mode=0o755):
    path.write_text(text if text.startswith("#!") else f"#!/bin/sh\n{text}\n")
    path.chmod(mode)
    return path


def shipped(cluster, hook):
    return (cluster.directory / "etc/preheat/slurm" / hook).read_text()


@pytest.mark.parametrize("user", ["root", "alice"])
def test_a_healthy_node_is_clean(cluster, user):
    found = doctor(cluster, user=user)
    assert_clean(cluster, found)
    assert found.role == "COMPUTE_NODE"
    # The store is in each user's home.
    assert found.topics("SKIPPED") == ({"store"} if user == "root" else set())
    assert "2 GPUs" in found.on("driver", "OK")
    assert cluster.on("ctl", "squeue", "--noheader", "--states=all").stdout == ""


def test_a_login_node_needs_no_daemon(cluster):
    found = doctor(cluster, "ctl", user="alice")
    assert_clean(cluster, found)
    assert found.role == "LOGIN_NODE"
    assert found.topics("OK") >= {"slurm", "requeue", "munge", "store"}
    assert found.on("srun", "OK" if cluster.has_pmix() else "FAULT")
    assert found.topics("SKIPPED") >= {"daemon", "mpi", "storage"} | HOOKS


def test_a_compute_node_does(cluster):
    cluster.stop_daemon("n2", signal.SIGKILL)
    found = doctor(cluster, "n2", user="alice")
    assert "jobs get no caches" in found.fault("daemon")
    assert found.topics("OK") >= HOOKS


def test_include_and_letter_case(cluster, site):
    lines = (cluster.directory / "etc/slurm/slurm.conf").read_text().splitlines()
    pairs = [line.partition("=") for line in lines[1:] if "=" in line]
    (site / "preheat.conf").write_text(
        "".join(f"{key.upper()} = {value} # x\n" for key, _, value in pairs)
    )
    (site / "slurm.conf").write_text(f"{lines[0]}\ninclude %c.conf\n")
    found = doctor(cluster, env={"SLURM_CONF": site / "slurm.conf"})
    assert_clean(cluster, found)
    (site / "preheat.conf").unlink()
    found = doctor(cluster, env={"SLURM_CONF": site / "slurm.conf"})
    assert "preheat.conf: No such file" in found.fault("slurm")


def test_configless(cluster):
    hide = ["unshare", "--mount", "sh", "-ec", 'mount -t tmpfs none /etc/slurm; exec "$@"', "sh"]
    found = doctor(cluster, before=hide, env={"SLURM_CONF_SERVER": "ctl"})
    assert_clean(cluster, found)
    assert found.role == "COMPUTE_NODE"
    assert "the controller's settings" in found.on("slurm", "OK")
    assert found.topics("OK") >= HOOKS
    assert doctor(cluster, "ctl", before=hide).role == "WITHOUT_SLURM"


def test_a_controller_that_does_not_answer(cluster):
    controller = controller_of(cluster)
    os.kill(controller, signal.SIGSTOP)
    try:
        found = doctor(cluster, timeout="4s")
    finally:
        os.kill(controller, signal.SIGCONT)
    assert "cannot ask the controller" in found.on("slurm", "COULD_NOT_TELL")
    assert found.role == "COMPUTE_NODE"
    assert found.topics("OK") >= HOOKS | {"requeue"}


def test_settings_that_are_missing_or_wrong(cluster, site):
    found = doctor_with(
        cluster, site, "Epilog", "HealthCheckInterval", "SchedulerParameters", "JobRequeue=0",
        "PrologEpilogTimeout=5", "TaskProlog=/none", "NodeName=n[1-4] CPUs=4 Gres=gpu:4",
    )  # fmt: skip
    assert "scontrol reconfigure" in found.fault("slurm")
    assert f"set Epilog={SHIPPED}/epilog" in found.fault("epilog")
    assert "never runs" in found.fault("health-check")
    assert "nohold_on_prolog_fail" in found.fault("requeue")
    assert "JobRequeue=1" in found.fault("requeue")
    assert "PrologEpilogTimeout=37" in found.fault("prolog")
    assert "/none does not exist" in found.fault("task-prolog")
    assert "Gres has 4 GPUs, and the driver lists 2" in found.fault("driver")


def test_hooks_beside_a_sites_own(cluster, site):
    for hook in "prolog", "epilog":
        (site / f"{hook}.d").mkdir()
        script(site / f"{hook}.d/10-site", "true")
        (site / f"{hook}.d/50-ours").symlink_to(f"{SHIPPED}/{hook}")
    (site / "more").write_text(f"{SHIPPED}/health-check\n")
    lines = [
        f"Prolog={site}/prolog.d/*",
        "Epilog="
        + str(script(site / "epilog", 'for f in "$(dirname "$0")"/epilog.d/*; do "$f"; done')),
        f"TaskProlog={cluster.directory}/bin/preheat-task-prolog",
        "HealthCheckProgram=" + str(script(site / "health", f"/usr/sbin/nhc; . {site}/more")),
    ]
    assert doctor_with(cluster, site, *lines).topics("OK") >= HOOKS

    (site / "prolog.d/50-ours").unlink()
    (site / "epilog.d/50-ours").unlink()
    (site / "epilog.d/50-ours").symlink_to(f"{SHIPPED}/prolog")
    script(site / "health", f"/usr/sbin/nhc # {SHIPPED}/health-check")
    lines[2] = f"TaskProlog={shutil.copy('/bin/true', site)}"
    found = doctor_with(cluster, site, *lines)
    assert f"link {SHIPPED}/prolog" in found.fault("prolog")
    assert "does not lead to preheat" in found.fault("epilog")
    assert f"call {SHIPPED}/health-check from it" in found.fault("health-check")
    assert "is not a script" in found.on("task-prolog", "COULD_NOT_TELL")


def test_scripts_that_cannot_do_their_work(cluster, site):
    script(site / "prolog", shipped(cluster, "prolog").replace("\n", "\r\n"), 0o644)
    script(site / "task-prolog", shipped(cluster, "task-prolog"), 0o700)
    script(site / "epilog", shipped(cluster, "epilog").replace("/run/preheat", "/run/other"), 0o777)
    script(site / "health", shipped(cluster, "health-check").replace("bin=/", "bin=/none/"))
    found = doctor_with(
        cluster, site, f"Prolog={site}/prolog", f"TaskProlog={site}/task-prolog",
        f"Epilog={site}/epilog", f"HealthCheckProgram={site}/health",
    )  # fmt: skip
    assert "is not executable" in found.fault("prolog")
    assert "CRLF" in found.fault("prolog")
    assert "not everybody may" in found.fault("task-prolog")
    assert "looks for the daemon at /run/other" in found.fault("epilog")
    assert "everybody can write" in found.fault("epilog")
    assert "/preheat does not exist" in found.fault("health-check")


def test_root_lends_its_rights_to_no_users_link(cluster, site):
    secret = script(site / "secret", shipped(cluster, "prolog"), 0o700)
    (site / "alice").mkdir()
    (site / "alice/prolog").symlink_to(secret)
    os.chown(site / "alice", ALICE, ALICE)
    os.mkfifo(site / "alice/epilog", 0o755)
    found = doctor_with(cluster, site, f"Prolog={site}/alice/prolog", f"Epilog={site}/alice/epilog")
    assert f"belongs to uid {ALICE}" in found.fault("prolog")
    assert "Permission denied" in found.on("prolog", "COULD_NOT_TELL")
    assert "is not executable" in found.fault("epilog")
    assert "prolog" in doctor_with(cluster, site, f"Prolog={secret}").topics("OK")


def test_a_job_proves_a_hook_whose_path_is_computed(cluster, site):
    script(site / "prolog", f'd=$(echo {SHIPPED[::-1]} | rev)\nexec "$d/prolog"')
    assert "computes" in doctor_with(cluster, site, f"Prolog={site}/prolog", host="n3").on(
        "prolog", "COULD_NOT_TELL"
    )
    assert "no run is recorded yet" in doctor(cluster, "n3").on("epilog", "OK")

    cluster.on("ctl", "srun", "-w", "n3", "true", user="alice")
    cluster.wait_until_idle()
    found = doctor(cluster, "n3", user="alice")
    for hook in "prolog", "task-prolog", "epilog":
        assert "succeeded" in found.on(hook, "OK")
    computed = {"SLURM_CONF": site / "slurm.conf"}
    assert "succeeded" in doctor(cluster, "n3", env=computed).on("prolog", "OK")
    script(site / "prolog", "true")
    assert "does not lead to preheat" in doctor(cluster, "n3", env=computed).fault("prolog")


def test_a_prolog_that_timed_out_is_a_fault_until_the_next_run(cluster):
    cluster.daemons["n4"].send_signal(signal.SIGSTOP)
    try:
        cluster.on("ctl", "srun", "-w", "n4", "true", user="alice")
    finally:
        cluster.daemons["n4"].send_signal(signal.SIGCONT)
    assert "starts without preheat" in doctor(cluster, "n4").fault("prolog")
    cluster.on("ctl", "srun", "-w", "n4", "true", user="alice")
    assert "succeeded" in doctor(cluster, "n4").on("prolog", "OK")


def test_an_srun_without_pmix(cluster, site):
    said = cluster.on("ctl", "scontrol", "show", "config").stdout
    (plugins,) = (line.split()[-1] for line in said.splitlines() if line.startswith("PluginDir"))
    shutil.copytree(
        plugins, site / "plugins", copy_function=os.symlink, ignore=shutil.ignore_patterns("*pmix*")
    )
    assert "no PMIx" in doctor_with(cluster, site, f"PluginDir={site}/plugins").fault("srun")

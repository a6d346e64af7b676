"""What a site does on a machine with a package: Slurm, a long job, and Ansible."""

import contextlib
import re
import shutil
import subprocess

from harness import REPOSITORY, need, wait_for

SLURM_CONF = """\
ClusterName=preheat
SlurmctldHost=node
SlurmUser=root
StateSaveLocation=/var/spool/slurmctld
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SlurmdParameters=config_overrides
NodeName=node CPUs=4
PartitionName=all Nodes=ALL Default=YES
Include /etc/preheat/slurm/slurm.conf
"""

# Starts a step for each line that it reads, which adds an entry and lists them all.
STEPS = """#!/bin/sh -e
while read -r name; do
  srun --overlap sh -c 'echo x > "$NOTES/$0" && echo $(ls "$NOTES")' "$name" </dev/null
done
"""


def start_slurm(machine):
    need("slurmd")
    machine.write("/etc/slurm/slurm.conf", SLURM_CONF)
    if " 20.11." not in machine.output("slurmd -V"):  # Debian 11's, which knows only v1.
        machine.write("/etc/slurm/cgroup.conf", "CgroupPlugin=cgroup/v1\n")
    machine.run("systemctl start munge; systemctl start slurmctld slurmd")
    wait_for(lambda: machine.output("sinfo -h -o %t", status=None) == "idle", 60)


@contextlib.contextmanager
def running_job(machine):
    """A function that runs a step of one job, which adds this entry and returns all of them."""
    # The steps inherit the variables from the shell's own task prolog, as a batch script's do.
    command = machine.command(f"cd; srun --overlap {machine.share('steps', STEPS)}", "alice")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, bufsize=1, **pipes) as job:

        def step(name):
            print(name, file=job.stdin)
            return job.stdout.readline().split()

        yield step
        job.stdin.close()
        assert job.wait(60) == 0


def roll_out(machine, config, package="/mnt/preheat.deb", status=0):
    """How many tasks changed something."""
    need("ansible-playbook")
    shutil.copytree(REPOSITORY / "deploy/ansible", machine.files / "ansible", dirs_exist_ok=True)
    play = "ansible-playbook -i node, -c local -e ansible_python_interpreter=/usr/bin/python3"
    files = f"-e preheat_package={package} -e preheat_config={machine.share('site.toml', config)}"
    said = machine.output(f"{play} {files} /mnt/ansible/rollout.yml", status=status)
    return int(re.findall(r"changed=(\d+)", said)[-1])

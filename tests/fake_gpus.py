"""GPUs that are fakes both to the daemon (fake_nvml.cpp) and to its checks (fake_gpu.cpp), and the
kernel's log and the network ports of their node."""

import os
import shlex
import time

# A healthy H100, as the fake NVML describes it, with little memory so that checks are quick.
HEALTHY = {
    "FAKE_GPU_FREE_BYTES": 8 << 20,
    "FAKE_GPU_BYTES_PER_SECOND": 3.09e12,
    "FAKE_GPU_FLOPS": 6.4e13,
    "FAKE_GPU_LINK_BYTES_PER_SECOND": 5e10,
    "FAKE_GPU_PEER_BYTES_PER_SECOND": 3.7e11,
}


def nvml_text(count, **facts):
    """`gpu1="processes=2"` adds to the line of GPU 1."""
    return "".join(f"gpu GPU-fake-{n} {facts.get(f'gpu{n}', '')}\n" for n in range(count))


class FakeGpus:
    """An installation in `directory` whose CUDA back end is the fake.

    The daemon gives its children an environment of its own making, so preheat-bench is a script
    that reads the fake's settings from a file. It also notes which GPUs each launch could see.
    """

    def __init__(self, directory, installation, count):
        self.directory, self.count = directory, count
        (directory / "lib/preheat").mkdir(parents=True)
        (directory / "lib/preheat/cuda.so").symlink_to(installation / "tests/lib/fake_gpu.so")
        (directory / "lib/preheat/mpi.so").symlink_to(installation / "lib/preheat/mpi.so")
        (directory / "tests").symlink_to(installation / "tests")
        (directory / "bin").mkdir()
        for program in (installation / "bin").iterdir():
            name = "real-bench" if program.name == "preheat-bench" else program.name
            os.link(program, directory / "bin" / name)
        script = directory / "bin/preheat-bench"
        script.write_text(
            f"#!/bin/sh\ncd {shlex.quote(str(directory))}\n"
            'echo "${CUDA_VISIBLE_DEVICES-all}" >> launches\n'
            '. ./settings\nexec bin/real-bench "$@"\n'
        )
        script.chmod(0o755)
        self.set()

    def set(self, script="", **settings):
        """From the next launch on: `fault="hang"` is FAKE_GPU_FAULT. `script` runs before it."""
        values = HEALTHY | {"FAKE_GPUS": self.count}
        values |= {f"FAKE_GPU_{name.upper()}": value for name, value in settings.items()}
        lines = [f"export {name}={shlex.quote(str(value))}\n" for name, value in values.items()]
        (self.directory / "settings.new").write_text("".join(lines) + script + "\n")
        (self.directory / "settings.new").rename(self.directory / "settings")

    def take_launches(self):
        """The UUID that each launch since the last call could see, sorted."""
        file = self.directory / "launches"
        launches = file.read_text().split() if file.exists() else []
        file.unlink(missing_ok=True)
        return sorted(launches)


class KernelLog:
    """A growing file of /dev/kmsg's records, for `kernel_log`."""

    def __init__(self, file):
        self.file, self.sequence = file, 0
        file.touch()

    def write(self, *texts, priority=4):
        """Priorities from 8 on are what a program, and not the kernel, has logged."""
        with self.file.open("a") as log:
            for text in texts:
                self.sequence += 1
                log.write(f"{priority},{self.sequence},{int(1e6 * time.monotonic())},-;{text}\n")

    def xid(self, gpu, code, detail="Ch 00000008", process="python"):
        """On the fake GPU with this index."""
        address = f"0000:{0x10 + gpu:02x}:00"
        self.write(f"NVRM: Xid (PCI:{address}): {code}, pid=4711, name={process}, {detail}")


class Ports:
    """InfiniBand adapters mlx5_0 and so on, each with one healthy port, under a root for `sysfs`."""

    def __init__(self, sysfs, count=2):
        self.directory = sysfs / "class/infiniband"
        for number in range(count):
            (self.directory / f"mlx5_{number}/ports/1/counters").mkdir(parents=True)
            (self.directory / f"mlx5_{number}/board_id").write_text("MT_0000000838\n")
            self.set(number, link_downed=0, symbol_error=0)

    def set(self, number, up=True, gigabits=400, **counters):
        """Counters that are not named keep their values."""
        files = {
            "state": "4: ACTIVE" if up else "1: DOWN",
            "phys_state": "5: LinkUp" if up else "2: Polling",
            "rate": f"{gigabits if up else 10} Gb/sec (4X NDR)",
            "link_layer": "InfiniBand",
        } | {f"counters/{name}": value for name, value in counters.items()}
        port = self.directory / f"mlx5_{number}/ports/1"
        # A reader in between must not see a port that is up with the rate of one that is down.
        for name, value in reversed(files.items()) if up else files.items():
            (port / "new").write_text(f"{value}\n")
            (port / "new").rename(port / name)

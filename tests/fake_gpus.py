"""GPUs that are fakes both to the daemon (fake_nvml.cpp) and to its checks (fake_gpu.cpp)."""

import os
import shlex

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

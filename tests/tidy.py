"""Runs clang-tidy on the C++ units that have not passed as they are: tidy.py BUILD [PATH...]

Nearly all of its time goes into the libraries' headers. So the units of one directory are
checked as one, as the build compiles them.
"""

import functools
import hashlib
import itertools
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "preheat/tidy"
TIDY = ["clang-tidy-14", "--quiet", f"--config-file={ROOT}/.clang-tidy"]
TIDY += [f"--header-filter=^{ROOT}/(client|common|daemon|kernels|tests)/"]


@functools.cache
def own_includes(file):
    names = re.findall(r'#include "([^"]+)"', file.read_text())
    return [path for name in names for path in (ROOT / name, file.parent / name) if path.is_file()]


def stamp_of(unit):
    """The file that exists once the unit has passed with today's headers and settings."""
    reached = [unit]
    for file in reached:
        reached += [header for header in own_includes(file) if header not in reached]
    content = b"\0".join(file.read_bytes() for file in [ROOT / ".clang-tidy", *reached])
    return PASSED / hashlib.sha256(content).hexdigest()


def sources_of(compiled):
    """Our own C++ sources in a compiled file, which may be CMake's list of a folder's sources."""
    is_list = compiled.parent.name == "Unity"
    names = re.findall(r'#include "([^"]+)"', compiled.read_text()) if is_list else [compiled]
    return [Path(name) for name in names if Path(name).suffix == ".cpp"]


def flags_of(command):
    words = shlex.split(command)
    paired = [word for pair in itertools.pairwise(words) if pair[0] == "-isystem" for word in pair]
    return (*paired, *(word for word in words if word.startswith(("-D", "-I", "-std", "-fopenmp"))))


def check(flags, units):
    """What clang-tidy has to say about the units."""
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as group:
        group.writelines(f'#include "{unit}"  // NOLINT\n' for unit in units)
        group.flush()
        command = [*TIDY, units[0] if len(units) == 1 else group.name, "--", "-w", *flags]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        return done.stdout or done.stderr
    for unit in units:
        stamp_of(unit).touch()
    return ""


def main(build, *wanted):
    PASSED.mkdir(parents=True, exist_ok=True)
    groups, seen = defaultdict(list), set()
    for row in json.loads((Path(build) / "compile_commands.json").read_text()):
        for unit in sources_of(Path(row["file"])):
            chosen = not wanted or any(unit.is_relative_to(Path(path).resolve()) for path in wanted)
            if chosen and unit not in seen and not stamp_of(unit).exists():
                seen.add(unit)
                is_program = "int main(" in unit.read_text()  # Two of them cannot be one unit.
                groups[flags_of(row["command"]), unit if is_program else unit.parent].append(unit)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        complaints = "".join(pool.map(check, [flags for flags, _ in groups], groups.values()))
    print(f"{complaints}clang-tidy: looked at {len(seen)} new or changed units")
    return 1 if complaints else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

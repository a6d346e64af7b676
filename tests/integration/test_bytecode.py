"""Python's bytecode: what `inspect` counts, `warm --bytecode`, and the `python` cache."""

import os
import re
import subprocess
import sys

import pytest

from harness import ALICE, counts, only_line

MODULES = 40
IMPORT_ALL = f"print(sum(__import__(f'pkg.m{{n}}', fromlist='x').VALUE for n in range({MODULES})))"
TOTAL = sum(range(MODULES))
CACHED = {"PREHEAT_WITH": "python", "PYTHONDONTWRITEBYTECODE": "1"}


class Environment:
    """A virtual environment without bytecode, which only its maker may write."""

    def __init__(self, path):
        self.path, self.python = path, path / "bin/python"
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", path], check=True)
        self.package = next(path.glob("lib/python*/site-packages")) / "pkg"
        (self.package / "tests").mkdir(parents=True)
        files = {f"m{number}.py": f"VALUE = {number}\n" for number in range(MODULES)}
        files |= {"__init__.py": "", "template.py": "print 1", "tests/test_a.py": "assert 1\n"}
        for name, text in files.items():
            (self.package / name).write_text(text)

    def run(self, node, program=IMPORT_ALL, *options, env=CACHED, uid=None):
        """The job, with the package's modules that Python compiled under "compiled"."""
        audit = (
            "import sys; sys.addaudithook(lambda event, arguments: event == 'compile'"
            " and '/pkg/' in str(arguments[1]) and print('compiled', arguments[1]))\n"
        )
        job = node.job(self.python, *options, "-c", audit + program, env=env, uid=uid)
        compiled = re.findall(r"compiled .*/(.*)\n", job["stdout"])
        return job | {"compiled": compiled, "stdout": re.sub(r"compiled .*\n", "", job["stdout"])}


@pytest.fixture
def venv(workspace):
    return Environment(workspace / "venv")


def missing(node, venv):
    (bytecode,) = node.json("inspect", "--arch", "90", venv.path)["bytecode"]
    assert int(bytecode["sources"]) == MODULES + 3
    return int(bytecode["missing"])


def test_a_writable_environment_is_compiled_in_place(node, venv):
    assert missing(node, venv) == MODULES + 3
    text = node.preheat("inspect", "--arch", "90", venv.path).stdout
    assert f"{MODULES + 3} of {MODULES + 3} Python sources" in text
    report = node.json("warm", "--bytecode", "-j2", venv.path)
    (done,) = report["bytecode"]
    assert (done["compiled_in_place"], done["invalid"]) == (str(MODULES + 2), "1")
    assert (report["workers"], report["cache_directory"]) == (2, "")
    assert missing(node, venv) == 1
    assert venv.run(node, env={})["compiled"] == []

    (venv.package / "m1.py").write_text("VALUE = 1000\n")
    (other_version,) = venv.package.glob("__pycache__/m2.*")
    other_version.rename(other_version.with_name("m2.cpython-36.pyc"))
    assert missing(node, venv) == 3


@pytest.mark.root
def test_a_read_only_environment_is_compiled_into_a_cache_that_follows_the_user(make_peer, venv):
    first, second = make_peer(), make_peer()
    report = first.json("warm", "--bytecode", venv.path, uid=ALICE)
    (done,) = report["bytecode"]
    assert (done["compiled_into_cache"], done["skipped_tests"]) == (str(MODULES + 1), "1")
    assert report["published"]
    assert list(venv.path.rglob("*.pyc")) == []
    job = venv.run(second, uid=ALICE)
    assert (job["stdout"], job["compiled"]) == (f"{TOTAL}\n", [])
    assert counts(job, "python") == (MODULES + 1, 0)
    assert len(venv.run(second, env={}, uid=ALICE)["compiled"]) == MODULES + 1, "it is opt-in"
    again = first.preheat("warm", "--bytecode", venv.path, uid=ALICE).stdout
    assert f"{MODULES + 1} cached already" in again
    assert "--with python" in again


@pytest.mark.root
def test_warm_says_so_when_the_cache_is_not_available(node, venv):
    node.preheat("disable", "caches")
    done = node.preheat("warm", "--bytecode", venv.path, uid=ALICE, status=1)
    assert "the python cache is not available" in done.stderr


def test_a_first_run_fills_the_cache_and_hides_no_bytecode(node, venv):
    subprocess.run([venv.python, "-m", "py_compile", venv.package / "m0.py"], check=True)
    assert len(venv.run(node)["compiled"]) == MODULES
    assert venv.run(node)["compiled"] == []
    assert len(list(venv.path.rglob("*.pyc"))) == 1
    assert list(node.cache("python").glob("startup/__pycache__/sitecustomize.*.pyc"))


def test_what_python_can_keep_itself_stays_out_of_the_cache(node, venv):
    assert counts(venv.run(node, env={"PREHEAT_WITH": "python"}), "python") == (0, 0)
    assert missing(node, venv) == 2


def test_another_source_with_the_same_path_size_and_time_is_not_stale(node, venv):
    program, source = "import pkg.m1; print(pkg.m1.VALUE)", venv.package / "m1.py"
    assert venv.run(node, program)["stdout"] == "1\n"
    before = source.stat()
    source.write_text("VALUE =-1\n")
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert source.stat().st_size == before.st_size
    assert venv.run(node, program)["stdout"] == "-1\n"


def test_cached_code_has_its_own_file_name_and_optimization(node, venv):
    for name in "a.py", "b.py":
        (venv.package / name).write_text("def f(): pass\nprint(f.__code__.co_filename, __debug__)")
    job = venv.run(node, "import pkg.a, pkg.b")
    assert job["stdout"] == f"{venv.package}/a.py True\n{venv.package}/b.py True\n"
    assert job["compiled"] == ["__init__.py", "a.py"]
    assert venv.run(node, "import pkg.a", "-O")["stdout"].endswith(" False\n")


def test_a_damaged_entry_is_compiled_again(node, venv):
    venv.run(node)
    for number, entry in enumerate(node.cache("python").glob("*.bytecode")):
        content = entry.read_bytes()
        entry.write_bytes([b"", content[:-9], content[:20] + bytes(len(content) - 20)][number % 3])
    job = venv.run(node)
    assert (job["stdout"], len(job["compiled"])) == (f"{TOTAL}\n", MODULES + 1)
    assert venv.run(node)["compiled"] == []


def test_the_jobs_own_path_and_sitecustomize_still_count(node, venv, workspace):
    (workspace / "sitecustomize.py").write_text("MINE = 7")
    own = CACHED | {"PYTHONPATH": f"{workspace}::/b"}
    program = "import sitecustomize; print(sitecustomize.MINE)"
    assert venv.run(node, program, env=own)["stdout"] == "7\n"
    nested = [node.installation / "bin/preheat", "run", "-q", "--without", "python"]
    assert node.job(*nested, "printenv", "PYTHONPATH", env=own)["stdout"] == f"{workspace}::/b\n"


def test_bad_input_is_named(node, venv, workspace):
    def refusal(path):
        return only_line(node.preheat("warm", "--bytecode", path, status=None), 2)

    (workspace / "empty").mkdir()
    assert "holds no Python sources" in refusal(workspace / "empty")
    assert "No such file" in refusal(workspace / "gone")
    (venv.path / "bin/python3").unlink()
    (venv.path / "bin/python3").symlink_to("/gone")
    assert "cannot use the interpreter" in refusal(venv.path)

"""`cmake --install`, and the files for people that it leaves: configuration, manuals, completion."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import tomllib

from harness import BUILD, REPOSITORY, code_blocks, counts, need, open_directory, plain_environment

MANUALS = {"preheat": 1, "preheat-bench": 1, "preheatd": 8}


def run(*command, status=0, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert status in (None, done.returncode), done.stdout + done.stderr
    return done


def install(prefix, build=BUILD, destination="", **options):
    command = ["cmake", "--install", build, "--prefix", prefix]
    return run(*command, env=os.environ | {"DESTDIR": str(destination)}, umask=0o077, **options)


@pytest.fixture(scope="module")
def prefix():
    directory = open_directory()
    install(directory / "my tools/usr/bin")
    yield directory / "my tools/usr/bin"
    shutil.rmtree(directory)


def test_every_user_can_use_it_and_it_does_not_name_the_build(prefix):
    for path in [prefix, *prefix.rglob("*")]:
        if not path.is_symlink():
            assert path.stat().st_mode & 0o777 in ((0o755,) if path.is_dir() else (0o644, 0o755))
    for file in [*prefix.glob("bin/*"), *prefix.glob("lib/preheat/*.so")]:
        dynamic = run("readelf", "--dynamic", file).stdout
        assert str(BUILD) not in dynamic
        assert str(REPOSITORY) not in dynamic
    modules = [{file.name for file in tree.glob("lib/preheat/*.so")} for tree in (BUILD, prefix)]
    assert modules[0] == modules[1]
    assert (prefix / "share/doc/preheat/docs/../deploy/slurm/slurm.conf").exists()


def test_the_public_schemas_are_installed_where_the_manual_links_to_them(prefix):
    def schemas(root, pattern):
        return {file.relative_to(root) for file in root.glob(pattern)}

    installed = schemas(prefix / "share/preheat/proto", "**/*.*")
    assert installed == schemas(REPOSITORY / "proto", "preheat/v1/*.proto")
    assert (prefix / "share/doc/preheat/docs/../proto/preheat/v1/node_service.proto").exists()


@pytest.mark.root
def test_the_hooks_that_slurm_conf_names_run_the_prefixs_programs(prefix, make_node):
    node = make_node(installation=prefix)
    hooks = dict(re.findall(r'(\w+)="(.*)"', (prefix / "etc/preheat/slurm/slurm.conf").read_text()))
    assert set(hooks) == {"Prolog", "TaskProlog", "Epilog", "HealthCheckProgram"}

    def hook(name):
        script = Path(hooks[name]).read_text().replace("=/run/preheat", f"={node.run_dir}")
        job = {"SLURM_JOB_ID": "7", "SLURM_JOB_UID": "0", "SLURM_JOB_GID": "0"}
        return run("sh", "-c", script, env=job).stdout

    hook("Prolog")
    assert f"export POCL_CACHE_DIR={node.cache('pocl')}\n" in hook("TaskProlog")
    hook("Epilog")
    assert "finished_at" in node.json("job", 7)["nodes"][0]


def test_the_units_and_the_fstab_name_the_prefix(prefix):
    units = sorted(prefix.glob("lib/systemd/system/*"))
    assert len(units) == 4
    done = run(need("systemd-analyze"), "verify", "--man=no", *units)
    assert "preheat" not in done.stdout + done.stderr
    fstab = ["findmnt", "--noheadings", "--output=SOURCE", "--tab-file"]
    sources = run(*fstab, prefix / "etc/preheat/slurm/enroot.fstab", "--fstab").stdout.splitlines()
    assert sources[-2:] == [f"{prefix}/etc/preheat/slurm", f"{prefix}/bin/preheat-task-prolog"]


def test_the_spank_plugin_builds_with_the_documented_line_and_names_the_prefix(prefix, workspace):
    if not Path("/usr/include/slurm/spank.h").exists():
        pytest.skip("needs Slurm's headers")
    *words, _, source = code_blocks("containers.md", "Install", "sh")[0].split()
    run(*words, workspace / "plugin.so", prefix / source.removeprefix("/usr/"))
    assert f"{prefix}/bin/preheat-task-prolog\0".encode() in (workspace / "plugin.so").read_bytes()


def test_destdir_is_in_no_file_and_a_second_install_keeps_the_sites_changes(workspace):
    install("/usr", destination=workspace)
    assert {each.name for each in workspace.iterdir()} == {"etc", "usr"}
    assert run("grep", "-rl", workspace, workspace, status=1).stdout == ""
    etc = workspace / "etc/preheat"
    assert (etc / "slurm/prolog").read_text() == (REPOSITORY / "deploy/slurm/prolog").read_text()

    for name in "preheat.toml", "slurm/prolog":
        (etc / name).write_text("# the site's\n")
    for name in "slurm/epilog", "slurm/.shipped/epilog", "slurm/.shipped/prolog":
        (etc / name).write_text("# an earlier release's\n")
    assert f"keeping {etc}/slurm/prolog" in install("/usr", destination=workspace).stderr
    assert {(etc / name).read_text() for name in ("preheat.toml", "slurm/prolog")} == {
        "# the site's\n"
    }
    assert (etc / "slurm/epilog").read_text() == (REPOSITORY / "deploy/slurm/epilog").read_text()

    for path in (BUILD / "install_manifest.txt").read_text().splitlines():
        Path(f"{workspace}{path}").unlink()
    assert [path for path in workspace.glob("usr/**/*") if not path.is_dir()] == []
    assert (etc / "slurm/epilog").exists()


@pytest.mark.parametrize("name", ["a$b", "a%b", 'a"b', "a#b"])
def test_a_prefix_that_would_be_syntax_is_refused(workspace, name):
    assert "Choose another" in " ".join(install(workspace / name, status=1).stderr.split())
    assert list(workspace.iterdir()) == []


def check_config(prefix, text, status=0):
    command = [prefix / "bin/preheatd", "--check-config", "--config", "/dev/stdin"]
    return run(*command, input=text, status=status).stderr


def test_the_commented_configuration_sets_nothing_and_each_line_is_good(prefix):
    text = (prefix / "share/preheat/preheat.toml").read_text()
    assert "=" not in re.sub("#.*", "", text)
    check_config(prefix, text)
    for key in re.findall(r"^#(\w+ = .*)", text, re.M):
        line = "tls_(?:certificate|key) = " if re.match("tls_[ck]", key) else re.escape(key)
        check_config(prefix, re.sub(f"^#({line})", r"\1", text, flags=re.M))


def test_the_commented_configuration_has_every_key(prefix):
    text = (prefix / "share/preheat/preheat.toml").read_text()
    whole = tomllib.loads(re.sub(r"^#(?=\w+ = )", "", text, flags=re.M))
    tables = {f"[{name}]": keys for name, keys in whole.items() if isinstance(keys, dict)}
    del tables["[tools]"], tables["[kernel_errors]"]  # A site chooses their keys.
    for header, keys in {"": whole, **tables}.items():
        refusal = check_config(prefix, f"{header}\n{'z' * 30} = 1", status=2)
        assert set(keys) == set(re.search(r" takes ([\w, ]+)", refusal)[1].split(", ")), header


def commands_by_help(prefix, *words):
    """Each command with its subcommands and long options, as --help lists them."""
    text = run(prefix / "bin" / words[0], *words[1:], "--help").stdout
    text, _, listed = text.partition("\nSubcommands:\n")
    subcommands = re.findall(r"^  ([a-z][\w-]*)", listed, re.M)
    yield words, subcommands, set(re.findall(r"^  (?:-\w,)?(--[\w-]+)", text, re.M)) - {"--version"}
    for name in subcommands:
        yield from commands_by_help(prefix, *words, name)


def completions(prefix, *words, before="", cwd=None):
    script = f"""{before}
        source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); COMP_LINE="$*"
        COMP_POINT=${{#COMP_LINE}}; read -r _ _ function _ < <(complete -p "$1")
        "$function" "$1" "${{!#}}"; printf '%s\\n' "${{COMPREPLY[@]}}"
    """
    file = prefix / "share/bash-completion/completions" / words[0]
    environment = plain_environment(PATH=f"{prefix}/bin:/usr/bin:/bin")
    said = run("bash", "-c", script, file, *words, env=environment, cwd=cwd).stdout
    return set(said.splitlines()) - {""}


@pytest.mark.parametrize("program", MANUALS)
def test_the_manual_and_the_completion_have_all_that_help_has(prefix, program):
    page = prefix / f"share/man/man{MANUALS[program]}/{program}.{MANUALS[program]}"
    assert run(need("mandoc"), "-Tlint", "-Wwarning", page).stdout == ""
    text = re.sub(".\b", "", run("mandoc", "-Tascii", "-Owidth=500", page).stdout)
    parts = re.split(rf"^   ({program} .*)\n", text, flags=re.M)
    sections = dict(zip([program, *parts[1::2]], parts[::2], strict=True))
    commands = list(commands_by_help(prefix, program))
    assert list(sections) == [" ".join(words) for words, _, _ in commands]
    for words, subcommands, options in commands:
        above = "".join(sections[" ".join(words[: end + 1])] for end in range(len(words)))
        assert options <= set(re.findall(r"--[\w-]+", above)), words
        assert completions(prefix, *words, "--") == options, words
        if subcommands:
            assert completions(prefix, *words, "") == set(subcommands), words


def test_bash_completes_values_files_and_nested_commands(prefix, workspace):
    (workspace / "a file").touch()
    (workspace / "a directory").mkdir()
    assert completions(prefix, "preheat-bench", "reduce", "--precision", "=") == {"fp32", "fp64"}
    assert completions(prefix, "preheat", "disable", "c") == {"caches", "checks"}
    assert completions(prefix, "preheat", "inspect", "a", cwd=workspace) == {
        "a file",
        "a directory",
    }
    assert completions(prefix, "preheatd", "--run-dir", "", cwd=workspace) == {"a directory"}
    assert completions(prefix, "preheat", "run", "--", "preheat-b") == {"preheat-bench"}
    library = Path("/usr/share/bash-completion/bash_completion")
    if not library.exists():
        pytest.skip("needs bash-completion")
    nested = ["preheat", "run", "-q", "--", "preheat-bench", "st"]
    assert completions(prefix, *nested, before=f"source {library}") == {"startup", "stencil"}


@pytest.mark.long
def test_a_build_from_a_fresh_clone_runs_with_both_trees_gone(workspace, make_node, opencl):
    clone, prefix = workspace / "clone", workspace / "prefix"
    run(need("git"), "clone", REPOSITORY, clone)
    options = [
        "-DPREHEAT_TESTS=OFF",
        "-DPREHEAT_WERROR=ON",
        "-DPREHEAT_CUDA=OFF",
        "-DPREHEAT_HIP=OFF",
    ]
    run("cmake", "-S", ".", "-B", "build", "-G", "Ninja", *options, cwd=clone)
    environment = os.environ | {"CCACHE_BASEDIR": str(clone)}
    run("cmake", "--build", clone / "build", "--parallel", str(os.cpu_count()), env=environment)
    install(prefix, build=clone / "build")
    shutil.rmtree(clone)

    node = make_node(installation=prefix)
    cold, warm = (counts(node.job(opencl), "pocl") for _ in range(2))
    assert cold[0] == 0 < cold[1]
    assert warm == (cold[1], 0)
    assert node.json("bench", "reduce", "--ranks", 2, "--elements", "1e5")["verified"]


def test_an_active_conda_environment_stays_out_of_the_build(tmp_path):
    conda = tmp_path / "conda"
    for directory in "conda-meta", "bin", "lib/cmake/fmt":
        (conda / directory).mkdir(parents=True)
    (conda / "lib/cmake/fmt/fmt-config.cmake").write_text('message(FATAL_ERROR "conda\'s fmt")')
    (conda / "bin/protoc").symlink_to("/bin/false")
    options = [f"-DPREHEAT_{part}=OFF" for part in ("TESTS", "CUDA", "HIP")]
    command = ["cmake", "-S", REPOSITORY, "-B", tmp_path / "build", *options]
    subprocess.run(command, env={"PATH": f"{conda}/bin:{os.environ['PATH']}"}, check=True)
    assert str(conda) not in (tmp_path / "build/CMakeCache.txt").read_text()

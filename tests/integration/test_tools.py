"""Rows of the table of tools: with the real tool, or else with files laid out as it writes them."""

import os
import pickle
import shlex

import pytest

from harness import counts, python_with

GPU = pytest.mark.gpu


def files_in(directory):
    return {str(file.relative_to(directory)) for file in directory.rglob("*") if file.is_file()}


def writing(directory, files):
    """A script that writes each file as a copy of another."""
    return "\n".join(
        f"install -D {shlex.quote(str(source))} {directory}/{name}"
        for name, source in files.items()
    )


@pytest.mark.parametrize(
    ("tool", "module", "program"),
    [
        ("warp", "warp", "warp_kernel.py"),
        ("torch_extensions", "torch", "torch_extension.py"),
        pytest.param("jiterator", "torch", "torch_jiterator.py", marks=GPU),
        pytest.param("pycuda", "pycuda", "pycuda_kernel.py", marks=GPU),
    ],
)
def test_a_real_tool_hits_after_a_restore(make_peer, installation, tool, module, program):
    node = make_peer()
    command = [python_with(module), installation / "tests/programs" / program]
    environment = dict(os.environ, PREHEAT_WITH=tool)
    assert counts(node.job(*command, env=environment, timeout=600), tool) == (0, 1)
    assert node.json("cache", "sync")["withheld_entries"] == "0"
    node.empty_storage()
    assert counts(node.job(*command, env=environment, timeout=600), tool) == (1, 0)


@GPU
def test_what_xla_autotuned_is_restored(make_peer):
    node = make_peer()
    program = (
        "import jax; x = jax.numpy.ones((512, 512), 'bfloat16'); jax.jit(lambda x: x @ (x + 1))(x)"
    )
    environment = dict(os.environ, PREHEAT_WITH="jax", XLA_PYTHON_CLIENT_PREALLOCATE="false")
    node.job(python_with("jax"), "-c", program, env=environment, timeout=600)
    directory = node.cache("jax") / "xla_gpu_per_fusion_autotune_cache_dir"
    tuned = files_in(directory)
    assert tuned
    node.preheat("cache", "sync")
    node.empty_storage()
    node.job("true")
    assert files_in(directory) == tuned


def test_deepjits_marker_travels_and_touching_it_changes_nothing(make_peer):
    first, second = make_peer(), make_peer()
    entry = "$SGLANG_DG_CACHE_DIR/cache/gemm.9c"
    files = {"kernel.cubin": "/bin/true", ".committed": "/dev/null"}
    assert counts(first.shell_job(writing(entry, files)), "deepgemm") == (0, 1)
    first.preheat("cache", "sync")
    hit = second.shell_job(f"touch {entry}/.committed; cat {entry}/kernel.cubin >/dev/null")
    assert counts(hit, "deepgemm") == (1, 0)
    assert hit["activity"]["restored_entries"] == "1"
    assert files_in(second.cache("deepgemm")) == {f"cache/gemm.9c/{name}" for name in files}
    assert second.json("cache", "sync")["published_entries"] == "0"


def test_vllm_is_shared_for_all_ranks_or_none_and_without_what_is_unsafe(make_peer, workspace):
    first, second = make_peer(), make_peer()
    model, text = workspace / "model", workspace / "text"
    model.write_bytes(pickle.dumps("graphs"))
    text.write_text("{}")
    entry = "torch_compile_cache/torch_aot_compile/9c"
    early = {
        f"{entry}/rank_0_0/model": model,
        f"{entry}/inductor_cache/ab/cd.best_config": text,
        "modelinfos/llama.json": text,
    }
    late = {f"{entry}/rank_1_0/model": model}
    unsafe = {
        f"{entry}/rank_0_0/cache_key_factors.json": text,
        f"{entry}/inductor_cache/fxgraph/ab/key/sum": model,
        f"{entry}/inductor_cache/aotautograd/key/sum": model,
        f"{entry}/inductor_cache/cache/timings": text,
        "torch_compile_cache/5d/rank_0_0/backbone/cache_key_factors.json": text,
        "torch_compile_cache/5d/rank_0_0/backbone/vllm_compile_cache.py": text,
        "gpu_p2p_access_cache_for_0,1.json": text,
        "flashinfer_autotune_cache/90/tactics.json": text,
    }
    root = "$VLLM_CACHE_ROOT"
    with first.running_job(writing(root, early | unsafe), writing(root, late)):
        assert first.json("cache", "sync")["published_entries"] == "0"
    first.preheat("cache", "sync")
    spanning = {"SLURM_NNODES": "2", "PREHEAT_MULTI_NODE": "0"}
    assert second.shell_job(f"ls {root} 2>/dev/null || :", env=spanning)["stdout"] == ""
    assert files_in(second.cache("vllm")) == set(early | late)


def test_rows_that_could_hide_the_users_files_are_opt_in(node):
    script = "echo ${FLASHINFER_WORKSPACE_BASE:+f}${MIOPEN_USER_DB_PATH:+m}${OCCA_CACHE_DIR:+o}"
    assert node.shell_job(script)["stdout"] == "\n"
    asked = {"PREHEAT_WITH": "flashinfer,miopen,occa"}
    assert node.shell_job(script, env=asked)["stdout"] == "fmo\n"


def test_an_unknown_tool_gets_a_warning(node):
    done = node.preheat("run", "--with", "jxa,JAX", "true", env={"PREHEAT_WITHOUT": "cuda tritom"})
    warnings = [line for line in done.stderr.splitlines() if "unknown tool" in line]
    assert len(warnings) == 2
    assert '"jxa"' in warnings[0]
    assert 'did you mean "triton"?' in warnings[1]

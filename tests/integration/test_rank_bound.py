"""A graph that may be right for one rank only stays in its job, and all other entries pass."""

import os
import pickle
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import counts, python_with, wait_for

SETTINGS = "inductor_config[reorder_for_compute_comm_overlap]: False"
TEXTS = {
    "safe": SETTINGS,
    "also_safe": SETTINGS,
    "collective": f"{SETTINGS} torch.ops._c10d_functional.all_reduce",
    "dtensor": f"{SETTINGS} torch.distributed.tensor",
    "unrecognized": "from a later PyTorch",
}
LIST = "cd $TORCHINDUCTOR_CACHE_DIR; find fxgraph -type f -printf '%f\\n' 2>/dev/null | sort"
MULTI_NODE = {"PREHEAT_MULTI_NODE": "1"}
# As release 0.1.0 has the row: it publishes every graph.
UNSCREENED = '[tools.inductor.rank_bound]\nshared = "."'


@pytest.fixture
def compile_graphs(workspace):
    """Gives a script that writes these graphs as Inductor would."""
    for name, text in TEXTS.items():
        (workspace / name).write_bytes(pickle.dumps(text, 4))

    def script(*names):
        return "\n".join(
            f"d=$TORCHINDUCTOR_CACHE_DIR/fxgraph/ab/{name}; mkdir -p $d\n"
            f"cp {workspace}/{name} $d/.1.tmp; mv $d/.1.tmp $d/{name}"
            for name in names
        )

    return script


def graphs(node, **options):
    return node.shell_job(LIST, **options)["stdout"].split()


def withheld(job):
    uses = [use for use in job["activity"]["tools"] if use["tool"] == "inductor"]
    reasons = uses[0].get("withheld", {}).get("by_reason", {}) if uses else {}
    return {reason: int(count) for reason, count in reasons.items()}


@pytest.mark.parametrize("env", [{}, MULTI_NODE, {"PREHEAT_MULTI_NODE": "0"}])
def test_only_safe_graphs_reach_a_later_job_on_any_node(make_peer, compile_graphs, env):
    first, second = make_peer(), make_peer()
    script = compile_graphs("safe", "collective", "dtensor", "unrecognized")
    with first.running_job(script, LIST, env=env) as job:
        first.preheat("cache", "sync")
    assert len(job["stdout"].split()) == 4, "a job keeps its own graphs"
    assert withheld(job) == {"collective": 1, "dtensor": 1, "unrecognized": 1}
    assert "3 entries withheld" in job["stderr"]
    assert graphs(first, env=env) == graphs(second, env=env) == ["safe"]


def test_jobs_that_overlap_share_only_safe_graphs(node, compile_graphs):
    with node.running_job(compile_graphs("safe", "collective"), LIST) as first:
        with node.running_job(compile_graphs("also_safe", "dtensor"), LIST) as second:
            assert graphs(node) == graphs(node, env=MULTI_NODE) == ["also_safe", "safe"]
        assert second["stdout"].split() == ["also_safe", "dtensor", "safe"]
        assert withheld(second) == {"dtensor": 1}
    assert first["stdout"].split() == ["also_safe", "collective", "safe"]
    assert graphs(node) == ["also_safe", "safe"]


def test_a_job_in_a_view_has_its_hits_counted_and_its_kernels_kept(node, compile_graphs):
    kernel = "cd $TORCHINDUCTOR_CACHE_DIR; mkdir -p {0}; echo {0} > {0}/c.py".format
    node.shell_job(f"{compile_graphs('safe')}\n{kernel('aa')}")
    with node.running_job():
        script = "cd $TORCHINDUCTOR_CACHE_DIR; cat fxgraph/*/*/safe aa/c.py >/dev/null"
        job = node.shell_job(f"{script}\n{compile_graphs('dtensor')}\n{kernel('bb')}")
        assert counts(job, "inductor") == (1, 1)
    assert node.shell_job("cat $TORCHINDUCTOR_CACHE_DIR/??/c.py")["stdout"] == "aa\nbb\n"


def test_a_view_follows_deletions_both_ways(node, compile_graphs):
    remove = "rm -r $TORCHINDUCTOR_CACHE_DIR/{}".format
    node.shell_job(f"{compile_graphs('safe', 'also_safe')}\nmkdir $TORCHINDUCTOR_CACHE_DIR/aa")
    with node.running_job():
        node.shell_job(remove("fxgraph/ab/safe"))
        with node.running_job(after=f"mkdir -p $TORCHINDUCTOR_CACHE_DIR/aa\n{LIST}") as viewer:
            (view,) = node.cache("inductor").parent.glob(f"job-{viewer['id']}/view/inductor")
            assert [file.name for file in view.glob("fxgraph/*/*/*")] == ["also_safe"]
            (node.cache("inductor") / "fxgraph/ab/also_safe/also_safe").unlink()
            (node.cache("inductor") / "aa").rmdir()
            wait_for(lambda: not (view / "aa").is_symlink())
            wait_for(lambda: not list(view.glob("fxgraph/*/*/*")))
    assert viewer["stdout"] == ""


def test_a_job_in_a_view_can_delete_the_whole_cache(make_peer, compile_graphs):
    node = make_peer()
    node.shell_job(f"{compile_graphs('safe')}\ncd $TORCHINDUCTOR_CACHE_DIR; mkdir aa; : > aa/c.py")
    node.preheat("cache", "sync")
    with node.running_job():
        node.shell_job("rm -r $TORCHINDUCTOR_CACHE_DIR")
    node.preheat("cache", "sync")
    for each in node, make_peer():
        assert each.shell_job("find $TORCHINDUCTOR_CACHE_DIR -type f")["stdout"] == ""


def test_a_job_in_a_view_deletes_what_was_not_restored_too(make_peer, compile_graphs):
    first, small = make_peer(), make_peer('[cache]\nmax_size_per_user = "1M"')
    first.shell_job("cd $TORCHINDUCTOR_CACHE_DIR; mkdir aa; head -c 2M /dev/zero > aa/c.py")
    first.preheat("cache", "sync")

    def kernels_after(script):
        with small.running_job():
            small.shell_job(script)
        small.preheat("cache", "sync")
        return make_peer().shell_job("find $TORCHINDUCTOR_CACHE_DIR -name c.py")["stdout"].split()

    assert len(kernels_after("true")) == 1, "the end of a view is no deletion"
    assert kernels_after("rm -r $TORCHINDUCTOR_CACHE_DIR") == []


def test_a_graph_compiled_after_a_clear_is_kept_beside_a_long_job(make_peer, compile_graphs):
    node = make_peer()
    node.shell_job(compile_graphs("safe", "also_safe"))
    with node.running_job():
        node.preheat("cache", "clear", "--tool", "inductor")
        assert graphs(node) == []
        node.shell_job(compile_graphs("safe"))
        assert graphs(node) == ["safe"]
        node.preheat("cache", "sync")
    assert graphs(node) == graphs(make_peer()) == ["safe"]


def test_what_a_job_leaves_in_the_place_of_the_next_view_goes(node):
    node.shell_job("cd $TORCHINDUCTOR_CACHE_DIR/..; mkdir -p job-.next/view; : > job-.next/view/x")
    wait_for(lambda: not (node.cache("inductor").parent / "job-.next/view/x").exists())


def test_an_entry_does_not_keep_the_path_of_a_job_that_has_ended(node):
    write = "cd $TORCHINDUCTOR_CACHE_DIR; mkdir aa; echo code > aa/k; echo $PWD/aa/k > aa/c.py"
    node.shell_job(write, env=MULTI_NODE)
    assert node.shell_job("cat $(cat $TORCHINDUCTOR_CACHE_DIR/aa/c.py)")["stdout"] == "code\n"


def test_what_an_older_release_stored_is_screened(make_peer, compile_graphs):
    old, new = make_peer(UNSCREENED, sharing='publish_interval = "1d"'), make_peer()
    old.shell_job(compile_graphs("safe", "dtensor"))
    assert old.json("cache", "sync")["published_entries"] == "2"
    job = new.shell_job(LIST)
    assert (job["stdout"], withheld(job)) == ("safe\n", {"dtensor": 1})
    assert withheld(new.shell_job("true")) == {}, "it is fetched only once"
    old.reload("")
    job = old.shell_job(LIST)
    assert (job["stdout"], withheld(job)) == ("safe\n", {"dtensor": 1})


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_jobs_stay_apart_across_a_restart(node, compile_graphs, how):
    node.shell_job(compile_graphs("safe"))
    with node.running_job(compile_graphs("collective")):
        with node.running_job(compile_graphs("dtensor"), compile_graphs("also_safe")):
            node.stop(how)
            assert graphs(node.start()) == ["safe"]
        assert graphs(node) == ["also_safe", "safe"]
        node.stop(how)
    assert graphs(node.start()) == ["also_safe", "safe"]


def test_a_mark_is_found_anywhere_in_a_large_graph(node, workspace):
    padding = bytes((4 << 20) - len(SETTINGS) - 5)
    (workspace / "bound").write_bytes(SETTINGS.encode() + padding + b"_c10d_functional" + padding)
    (workspace / "safe").write_bytes(padding * 2 + SETTINGS.encode())
    node.shell_job(
        f"cd $TORCHINDUCTOR_CACHE_DIR; mkdir fxgraph; cp {workspace}/bound {workspace}/safe fxgraph"
    )
    assert graphs(node) == ["safe"]


def run_ranks(nodes, command, **environment):
    """Each rank is a job of its own on its node. Gives the jobs' records."""

    def rank(number):
        place = {"RANK": str(number), "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "1"}
        return nodes[number].job(*command, env=place | environment, timeout=900)

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(rank, range(2)))


@pytest.fixture
def two_ranks(installation, workspace):
    """Gives the command of one rank of a new distributed job."""
    program = [python_with("torch"), installation / "tests/programs/torch_rank.py"]
    return lambda step: [*program, step, workspace / f"rendezvous-{os.urandom(4).hex()}"]


@pytest.mark.long
@pytest.mark.parametrize("multi_node", ["0", "1"])
@pytest.mark.parametrize("step", ["sharded", "collective"])
def test_real_ranks_never_take_a_bound_graph(make_peer, two_ranks, step, multi_node):
    """With each other's graph, `sharded` is wrong. With one cache warm, `collective` hangs."""
    first, second, cold = make_peer(), make_peer(), make_peer()
    for nodes in [first, second], [second, first], [first, cold], [first, first]:
        jobs = run_ranks(nodes, two_ranks(step), PREHEAT_MULTI_NODE=multi_node)
        assert [job["stdout"] for job in jobs] == ["compiled right\n"] * 2
        assert all(withheld(job) for job in jobs)
        for node in nodes:
            node.preheat("cache", "sync")


@pytest.mark.long
def test_without_screening_a_real_rank_is_wrong(make_node, two_ranks):
    first, second = make_node(UNSCREENED), make_node(UNSCREENED)
    run_ranks([first, second], two_ranks("sharded"))
    jobs = run_ranks([second, first], two_ranks("sharded"))
    if all(job["stdout"].startswith("compiled") for job in jobs):
        pytest.skip("this PyTorch does not cache graphs with a DTensor")
    assert [job["stdout"] for job in jobs] == ["cached WRONG\n"] * 2


@pytest.mark.long
def test_data_parallel_ranks_start_warm_on_other_nodes(make_peer, two_ranks):
    nodes = [make_peer(), make_peer()]
    jobs = run_ranks(nodes, two_ranks("data_parallel"))
    assert [(job["stdout"], withheld(job)) for job in jobs] == [("compiled right\n", {})] * 2
    nodes[0].preheat("cache", "sync")
    jobs = run_ranks([make_peer(), make_peer()], two_ranks("data_parallel"))
    for job in jobs:
        hits, misses = counts(job, "inductor")
        assert (job["stdout"].split()[1], hits > 0, misses) == ("right", True, 0)

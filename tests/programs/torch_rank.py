"""One of two ranks that compile a step on the CPU: torch_rank.py STEP RENDEZVOUS_FILE

It prints "compiled" or "cached", and then "right", "WRONG" or "failed".
"""

import datetime
import os
import sys

import torch
import torch.distributed as dist
from torch._dynamo.utils import counters
from torch.distributed import _functional_collectives as collectives
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import Replicate, Shard, distribute_tensor


def keep_work_alive(name):
    """In PyTorch 2.14, Gloo's thread frees a collective's work under a lock, and needs the GIL for
    that. A compile holds the GIL while it takes that lock for the next one, and both then hang."""
    start, started = getattr(dist.ProcessGroup, name), []

    def start_and_keep(*arguments, **options):
        started.append(start(*arguments, **options))
        return started[-1]

    setattr(dist.ProcessGroup, name, start_and_keep)


def collective():
    """Compiling this runs a collective, which a rank that hits skips."""
    keep_work_alive("allgather")
    keep_work_alive("allreduce")
    torch._functorch.config._sync_decision_cross_ranks = True

    @torch.compile
    def step(values):
        summed = collectives.all_reduce(values.detach(), "sum", dist.group.WORLD)
        return (values * summed).sum()

    values = torch.ones(8, requires_grad=True)
    step(values).backward()
    return values.grad.tolist() == [2] * 8


def sharded():
    """The graph holds this rank's offset into `whole`, and its key does not."""
    mesh = init_device_mesh("cpu", (2,))
    whole = distribute_tensor(torch.arange(8.0), mesh, [Replicate()])
    ones = distribute_tensor(torch.ones(8), mesh, [Shard(0)])
    product = torch.compile(lambda left, right: left * right)(whole, ones)
    return product.to_local().tolist() == [4 * dist.get_rank() + index for index in range(4)]


def data_parallel():
    """The ranks communicate outside the graph."""

    class Layer(torch.nn.Linear):
        def forward(self, values):  # PyTorch's own forward would not be compiled by itself.
            return values @ self.weight.T

    layer = Layer(4, 1, bias=False)
    model = torch.compile(torch.nn.parallel.DistributedDataParallel(layer))
    model(torch.full((1, 4), 2.0 * dist.get_rank())).sum().backward()
    return layer.weight.grad.tolist() == [[1] * 4]


os.environ["GLOO_SOCKET_IFNAME"] = "lo"
dist.init_process_group(
    "gloo",
    f"file://{sys.argv[2]}",
    datetime.timedelta(seconds=600),
    world_size=2,
    rank=int(os.environ["RANK"]),
)
try:
    steps = {step.__name__: step for step in (collective, sharded, data_parallel)}
    outcome = "right" if steps[sys.argv[1]]() else "WRONG"
except RuntimeError:
    outcome = "failed"
cached = counters["aot_autograd"]["autograd_cache_hit"]
print("cached" if cached else "compiled", outcome, flush=True)
os._exit(0)

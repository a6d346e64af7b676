"""llama_step.py [ddp|fsdp|tp]: one compiled training step of a Llama that is built from a config.

With a mode it runs under torchrun, and its ranks may share one GPU. Each rank prints a line of JSON.
"""

import json
import os
import sys
import time

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from transformers import LlamaConfig, LlamaForCausalLM


def distribute(model, mode):
    # NCCL refuses two ranks on one GPU unless it takes them for two hosts.
    os.environ.update(
        NCCL_HOSTID=f"host{os.environ['RANK']}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1"
    )
    dist.init_process_group("nccl")
    if mode == "ddp":
        return torch.compile(torch.nn.parallel.DistributedDataParallel(model))
    mesh = init_device_mesh("cuda", (dist.get_world_size(),))
    plan = {
        "gate_proj": ColwiseParallel(),
        "up_proj": ColwiseParallel(),
        "down_proj": RowwiseParallel(),
    }
    for layer in model.model.layers:
        if mode == "tp":
            parallelize_module(layer.mlp, mesh, plan)
        layer.compile()
        if mode == "fsdp":
            fully_shard(layer, mesh=mesh)
    return fully_shard(model, mesh=mesh) if mode == "fsdp" else model


def main():
    torch.cuda.set_device(0)
    torch.manual_seed(0)
    config = LlamaConfig(
        vocab_size=8000,
        hidden_size=512,
        intermediate_size=1376,
        num_hidden_layers=4,
        num_attention_heads=8,
        use_cache=False,
    )
    model = LlamaForCausalLM(config).cuda()
    model = distribute(model, sys.argv[1]) if sys.argv[1:] else torch.compile(model)
    tokens = torch.randint(config.vocab_size, (4, 256), device="cuda")
    if dist.is_initialized():
        dist.barrier()
    began = time.monotonic()
    loss = model(input_ids=tokens, labels=tokens).loss
    loss.backward()
    torch.cuda.synchronize()
    result = {"step_seconds": time.monotonic() - began, "loss": loss.item()}
    print(json.dumps(result) + "\n", end="", flush=True)
    if dist.is_initialized():
        dist.destroy_process_group()


main()

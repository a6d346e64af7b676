"""A real JIT workload that needs no GPU: torch.compile on a small network, for one step."""

import torch

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.GELU(), torch.nn.LayerNorm(64))
loss = torch.compile(model)(torch.randn(8, 64)).square().mean()
loss.backward()
assert abs(loss.item() - 1) < 0.01  # The last layer normalises.

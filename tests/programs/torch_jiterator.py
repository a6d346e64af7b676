"""An operator that PyTorch compiles with NVRTC at its first use."""

import torch

values = torch.linspace(0.1, 4, 64)
torch.testing.assert_close(torch.special.i1(values.cuda()).cpu(), torch.special.i1(values))

"""Builds and loads a torch extension. Without PyTorch's headers, that takes only a second."""

import ctypes

from torch.utils.cpp_extension import load_inline

library = load_inline(
    "answer",
    'extern "C" int answer() { return 42; }',
    is_python_module=False,
    no_implicit_headers=True,
)
assert ctypes.CDLL(library).answer() == 42

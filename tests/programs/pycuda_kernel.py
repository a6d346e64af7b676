"""One PyCUDA kernel."""

import numpy as np
import pycuda.autoinit
import pycuda.compiler
import pycuda.driver

module = pycuda.compiler.SourceModule("__global__ void twice(int* a) { a[threadIdx.x] *= 2; }")
values = np.arange(8, dtype=np.int32)
module.get_function("twice")(pycuda.driver.InOut(values), block=(8, 1, 1))
assert values.tolist() == list(range(0, 16, 2))

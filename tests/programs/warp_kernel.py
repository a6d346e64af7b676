"""One Warp kernel, on the CPU."""

import warp as wp

wp.config.quiet = True


@wp.kernel
def square(values: wp.array(dtype=int)):
    index = wp.tid()
    values[index] = index * index


values = wp.zeros(8, dtype=int, device="cpu")
wp.launch(square, dim=8, inputs=[values], device="cpu")
assert values.numpy().tolist() == [index * index for index in range(8)]

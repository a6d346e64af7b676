"""A real JIT workload that takes JAX seconds on any device: the gradient of a deep network."""

import itertools

import jax
import numpy

jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def loss(weights, values):
    for matrix in weights:
        values = jax.nn.standardize(jax.nn.gelu(values @ matrix))
    return jax.numpy.square(values).mean()


# Layers of different widths share no kernels.
generator = numpy.random.default_rng(0)
widths = range(32, 160, 8)
weights = [generator.standard_normal(shape, "float32") for shape in itertools.pairwise(widths)]
inputs = generator.standard_normal((16, widths[0]), "float32")
value, _ = jax.jit(jax.value_and_grad(loss))(weights, inputs)
assert abs(float(value) - 1) < 0.01  # The last layer normalises.

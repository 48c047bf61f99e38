"""Fits a small network by gradient descent in JAX."""

import jax
import jax.numpy as jnp


def loss(weights, inputs, targets):
    return jnp.mean((jnp.tanh(inputs @ weights[0]) @ weights[1] - targets) ** 2)


@jax.jit
def step(weights, inputs, targets):
    value, gradients = jax.value_and_grad(loss)(weights, inputs, targets)
    return [weight - 0.05 * gradient for weight, gradient in zip(weights, gradients, strict=True)], value


keys = jax.random.split(jax.random.key(0), 4)
weights = [0.1 * jax.random.normal(keys[0], (64, 128)), 0.1 * jax.random.normal(keys[1], (128, 8))]
inputs, targets = jax.random.normal(keys[2], (256, 64)), jax.random.normal(keys[3], (256, 8))
for _ in range(10):
    weights, value = step(weights, inputs, targets)
    print(f"{float(value):.3f}")  # XLA tunes by the clock, so two runs may pick kernels that round otherwise

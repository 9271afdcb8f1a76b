"""Many networks with one tanh layer, evaluated and differentiated as one computation.

Shapes name M members, N rows, D inputs, H hidden units and P = H(D + 2) + 1 weights.

`inputs` is (D + 1, N): one column per row, ending in a 1 that feeds the hidden biases.
`weights` is (M, P): each hidden unit's D + 1 weights, then the H output weights, then the
output bias. With H = 0 only that bias is left, and the network is a constant.
"""

import numpy as np
import torch
from torch import Tensor

BLOCK_ELEMENTS = 2**19


class Pass:
    """A forward pass, and the derivatives of its outputs (M, N) with respect to the weights."""

    def __init__(self, weights: Tensor, inputs: Tensor) -> None:
        n_units, width = count_units(weights, inputs), len(inputs)
        first_layer = weights[:, : n_units * width].unflatten(1, (n_units, width))
        self.inputs = inputs
        self.output_weights = weights[:, n_units * width : -1, None]
        # This is tanh, up to three times faster than torch's own on a CPU.
        self.hidden = (2 * first_layer @ inputs).sigmoid_().mul_(2).sub_(1)
        self.outputs = (self.output_weights.mT @ self.hidden)[:, 0] + weights[:, -1:]

    def gradient(self, slope: Tensor) -> Tensor:
        """The sum over rows of slope (M, N) times the output's gradient: (M, P)."""
        slope = slope[:, None]
        weighted = self.hidden * slope
        into_units = torch.addcmul(slope, weighted, self.hidden, value=-1)
        first_layer = (into_units @ self.inputs.T) * self.output_weights
        return torch.cat([first_layer.flatten(1), weighted.sum(2), slope.sum(2)], dim=1)

    def jacobian(self, scale: Tensor | None = None) -> Tensor:
        """Each row's gradient, times scale (M, N) if given: (M, P, N)."""
        scale = (torch.ones_like(self.outputs) if scale is None else scale)[:, None]
        n_members, n_units, n_rows = self.hidden.shape
        split = n_units * len(self.inputs)
        into_units = (1 - self.hidden**2) * self.output_weights * scale
        # Filled in place: this is the largest tensor in training, and joining would copy it.
        jacobian = self.hidden.new_empty(n_members, split + n_units + 1, n_rows)
        first_layer = jacobian[:, :split].unflatten(1, (n_units, len(self.inputs)))
        torch.mul(into_units[:, :, None], self.inputs, out=first_layer)
        jacobian[:, split:-1] = self.hidden * scale
        jacobian[:, -1:] = scale
        return jacobian

    def output_jacobian(self) -> Tensor:
        """The part of the Jacobian that belongs to the output layer: (M, H + 1, N)."""
        return torch.cat([self.hidden, torch.ones_like(self.outputs)[:, None]], dim=1)

    def outer_product(self, curvature: Tensor) -> Tensor:
        """The sum over rows of curvature (M, N) times the gradient's outer product: (M, P, P)."""
        jacobian = self.jacobian(curvature.sqrt())
        return jacobian @ jacobian.mT

    def second_derivatives(self, slope: Tensor) -> Tensor:
        """The sum over rows of slope (M, N) times the output's Hessian: (M, P, P)."""
        n_members, n_units, _ = self.hidden.shape
        width = len(self.inputs)
        first = (1 - self.hidden**2) * slope[:, None]
        second = -2 * self.hidden * first * self.output_weights
        input_pairs = (self.inputs[:, None] * self.inputs).flatten(0, 1)
        within = (second @ input_pairs.T).unflatten(2, (width, width))
        across = first @ self.inputs.T

        # A unit's weights interact only with each other and with that unit's output weight.
        size = n_units * (width + 1) + 1
        result = self.hidden.new_zeros(n_members, size, size)
        for unit in range(n_units):
            own, output = slice(unit * width, (unit + 1) * width), n_units * width + unit
            result[:, own, own] = within[:, unit]
            result[:, own, output] = result[:, output, own] = across[:, unit]
        return result


def count_weights(n_features: int, n_units: int) -> int:
    return n_units * (n_features + 2) + 1


def count_units(weights: Tensor, inputs: Tensor) -> int:
    return (weights.shape[1] - 1) // (len(inputs) + 1)


def initial_weights(
    n_members: int, n_units: int, inputs: Tensor, random: np.random.RandomState
) -> Tensor:
    """Normal draws with a variance of 0.25 over each layer's fan-in."""
    fan_in = np.repeat([len(inputs), n_units + 1], [n_units * len(inputs), n_units + 1])
    return inputs.new_tensor(random.normal(0, 0.5 / np.sqrt(fan_in), (n_members, len(fan_in))))


def outputs(weights: Tensor, inputs: Tensor) -> Tensor:
    """Every member's output for every row, in bounded memory: (M, N)."""
    per_row = len(weights) * (count_units(weights, inputs) + 1)
    blocks = row_blocks(inputs, per_row)
    return torch.cat([Pass(weights, inputs[:, rows]).outputs for rows in blocks], dim=1)


def row_blocks(inputs: Tensor, elements_per_row: int) -> list[slice]:
    size = max(BLOCK_ELEMENTS // elements_per_row, 64)
    return [slice(start, start + size) for start in range(0, inputs.shape[1], size)]

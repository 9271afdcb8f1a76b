"""Adam (Kingma and Ba, 2015): each value steps by its mean slope over its root mean square."""

import numpy as np


class Adam:
    """Lowers a loss by changing `values` in place.

    The two means are plain ones at first. They then forget at the given rates.
    """

    def __init__(self, values: np.ndarray, slope_rate: float, square_rate: float) -> None:
        self.values, self.slope_rate, self.square_rate = values, slope_rate, square_rate
        self.slope, self.square = np.zeros_like(values), np.zeros_like(values)
        self.n_steps = 0

    def step(self, slope: np.ndarray, learning_rate: float) -> None:
        self.n_steps += 1
        even = 1 / self.n_steps
        # The small constants keep the means of a dead value from becoming denormal, and slow.
        self.slope += max(self.slope_rate, even) * (slope + 1e-20 - self.slope)
        self.square += max(self.square_rate, even) * (slope * slope + 1e-14 - self.square)
        self.values -= learning_rate * self.slope / np.sqrt(self.square)

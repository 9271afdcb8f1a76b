"""How much more a model errs on a label that it has never seen.

Such a label has an effect of its own, drawn from those of the L known labels. If these vary by τ²,
the new one's distance from their mean has a t distribution with L - 1 degrees of freedom and the
scale τ √(1 + 1/L). τ² is the variance between labels of the held-out rows' means, so an effect that
the model did not learn, and that its errors therefore hold already, is not counted twice.

Source: Higgins, Thompson and Spiegelhalter (2009), the prediction interval of a random effect.
"""

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

PRIOR_ROWS = 10  # the formula counts as this many held-out rows whose label was new


def new_label_variance(
    labels: np.ndarray, mean: np.ndarray, surplus: np.ndarray, was_new: np.ndarray
) -> float:
    """From held-out rows. `mean` is without what the columns of numbers explain.

    `surplus` is each row's squared error beyond what its distribution expected. Where the row's
    label `was_new` to the model that answered it, that measures the same thing directly.
    """
    by_label = pd.Series(mean).groupby(labels).agg(["mean", "var", "size"]).query("size > 1")
    variance = 0.0
    if (n_labels := len(by_label)) > 1:
        between = by_label["mean"].var() - (by_label["var"] / by_label["size"]).mean()
        # The normal that has the t's 90% interval. Two labels would make it absurdly wide.
        heavier = stdtrit(max(n_labels - 1, 2), 0.95) / ndtri(0.95)
        variance = max(between, 0.0) * (1 + 1 / n_labels) * heavier**2
    pooled = (PRIOR_ROWS * variance + surplus[was_new].sum()) / (PRIOR_ROWS + was_new.sum())
    return max(float(pooled), 0.0)

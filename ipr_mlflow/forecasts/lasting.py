"""Find the actuals of a series that has left its forecasts for good, such as a shop that closed.

The history adapts to such a series, until its intervals hold again. Its forecasts are still wrong,
so a monitor must be told. Errors are therefore measured against the series' own at the fit.
"""

import numpy as np
import pandas as pd

from .history import History, Labels
from .scale import Scale
from .sums import starts_of_runs

FAR = 2  # times the series' mean error
FEWEST_ACTUALS, ROUNDS = 7, 3  # in the window. The errors of one round may be one piece of luck.


def lasting_misses(labels: Labels, fitted: History, scale: Scale) -> np.ndarray:
    """1 for a label of a period in which actuals stay far above the forecasts, -1 below, else 0.

    That is, most of its series' latest actuals lie far to one side of their last forecasts, and
    its own lies to that side by more than the mean error. No later label is read.
    """
    order = np.lexsort([labels.stamps.cutoff, labels.stamps.time, labels.stamps.series])
    labels, rhythm = labels[order], fitted.rhythm
    starts = starts_of_runs(labels.stamps.series, labels.stamps.time)
    last = labels[np.roll(starts, -1)]
    at_fit = last.stamps.but(cutoff=fitted.by_series.last_times(last.stamps.series, np.inf))
    miss = last.residual / scale.long_run(last.prediction, fitted.recent(at_fit))[:, 0]

    window = max(FEWEST_ACTUALS, round(ROUNDS * rhythm.round / rhythm.step))
    side = np.zeros(len(miss))
    for sign in (-1, 1):
        n_so_far = pd.Series(sign * miss > FAR).groupby(last.stamps.series).cumsum()
        n_far = n_so_far - n_so_far.groupby(last.stamps.series).shift(window, fill_value=0)
        side[(n_far.to_numpy() > window / 2) & (sign * miss > 1)] = sign
    return side[starts.cumsum() - 1][np.argsort(order)]

"""Keep scikit-learn's MLPRegressor from swallowing Ctrl-C and carrying on half-trained."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from sklearn.exceptions import ConvergenceWarning

MLP_INTERRUPTED = "Training interrupted by user"


@contextmanager
def interruptible() -> Iterator[None]:
    """It turns Ctrl-C into a warning. Its other warning, of a spent budget, helps nobody."""
    with warnings.catch_warnings():
        warnings.filterwarnings("error", MLP_INTERRUPTED)
        warnings.filterwarnings("ignore", "Stochastic Optimizer", ConvergenceWarning)
        try:
            yield
        except UserWarning as warning:
            if str(warning).startswith(MLP_INTERRUPTED):
                raise KeyboardInterrupt from None
            raise

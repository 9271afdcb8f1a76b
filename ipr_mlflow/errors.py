"""The one exception for a user's mistake."""


class InputError(ValueError):
    """A mistake in the data or the settings. Its message names the cause and the remedy.

    A command exits with status 2 on it, and a server answers 400. Any other error is a bug.

    Examples
    --------
    >>> from ipr_mlflow import InputError, ReliabilityRegressor
    >>> try:
    ...     ReliabilityRegressor(error_scale="percent").fit([[1], [2]], [1, 2])
    ... except InputError as error:
    ...     print(error)
    error_scale must be 'absolute' or 'relative', got 'percent'.
    """

"""Tell apart the ways in which a store says no. Each kind of store has its own words for them."""

from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus

from mlflow.exceptions import MlflowException

from ipr_mlflow.errors import InputError

# Unity Catalog's open-source client raises the second for tags and aliases.
REFUSALS = (MlflowException, NotImplementedError)


@contextmanager
def forbidden_means(action: str) -> Iterator[None]:
    """Say what it is that the account may not do. The server says only "Permission denied"."""
    try:
        yield
    except MlflowException as error:
        if not is_forbidden(error):
            raise
        raise InputError(
            f"This account may not {action}. Ask the server's admin for that right."
        ) from error


def is_forbidden(error: Exception) -> bool:
    return _status(error) == HTTPStatus.FORBIDDEN


def is_unsupported(error: Exception) -> bool:
    """The store does not know this kind of request."""
    unknown = getattr(error, "error_code", None) in ("ENDPOINT_NOT_FOUND", "NOT_IMPLEMENTED")
    return unknown or isinstance(error, NotImplementedError)


def is_absent(error: Exception) -> bool:
    """The store has no such thing, as far as this account can see.

    A server without default permissions forbids an unknown name, and MLflow's own stores call an
    unknown alias an invalid parameter.
    """
    if _status(error) == HTTPStatus.BAD_REQUEST:
        return "not found" in str(error)
    return _status(error) in (HTTPStatus.NOT_FOUND, HTTPStatus.FORBIDDEN)


def is_failure(error: Exception) -> bool:
    return _status(error) >= HTTPStatus.INTERNAL_SERVER_ERROR


def _status(error: Exception) -> int:
    return error.get_http_status_code() if isinstance(error, MlflowException) else 0

"""The command line: parse, call, print."""

import json
import logging
import os
import signal
import sys
import traceback
from argparse import Namespace
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import asdict
from typing import Any

from ipr_mlflow.cli.options import READING
from ipr_mlflow.cli.parser import parse
from ipr_mlflow.errors import InputError
from ipr_mlflow.tracking.result import Result

REFUSED, MISTAKE, FAILED, INTERRUPTED = 1, 2, 3, 130
# Options that choose the data. A job gets tables, so it cannot record these itself.
DATA_OPTIONS = [
    *["drop", "keep", "group", "time", "weight", "by", "test", "outcome_data", "like"],
    *(option.names[2:].replace("-", "_") for option in READING),
]


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse(sys.argv[1:] if argv is None else argv)
    try:
        result = _run(arguments)
    except KeyboardInterrupt:
        print("\nStopped. The same command resumes any finished trials or cells.", file=sys.stderr)
        return INTERRUPTED
    except Exception as error:
        return _report(error)
    if arguments.json:
        fields = {key: value for key, value in asdict(result).items() if value is not None}
        print(json.dumps(fields))
    else:
        print("\n".join(result.summary))
    return REFUSED if result.failed or result.promoted is False else 0


def _run(arguments: Namespace) -> Result:
    from ipr_mlflow.tracking import cautions
    from ipr_mlflow.tracking.runs import log_params, name_run, open_store
    from ipr_mlflow.tracking.uris import without_latest

    logging.getLogger("mlflow").setLevel(logging.WARNING)
    logging.getLogger("alembic").setLevel(logging.WARNING)
    notices = logging.getLogger("ipr_mlflow")
    notices.setLevel(logging.INFO)
    notices.addHandler(to_stderr := logging.StreamHandler(sys.stderr))
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    if not sys.stderr.isatty():  # a scheduler's log has no use for them
        os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        # Stdout is for results alone, whatever a library may print.
        with cautions.collecting(_show_warning), redirect_stdout(sys.stderr):
            if "experiment" in arguments:
                open_store(arguments.experiment)
            for name in ("model_uri", "like"):
                if uri := getattr(arguments, name, None):
                    setattr(arguments, name, without_latest(uri))
            result = arguments.run(arguments)
            if result.run_id:
                log_params(_data_params(arguments), result.run_id)
            if result.run_id and arguments.run_name:
                name_run(result.run_id, arguments.run_name)
            return result
    finally:
        notices.removeHandler(to_stderr)
        signal.signal(signal.SIGTERM, previous)


def _data_params(arguments: Namespace) -> dict[str, str]:
    values = {name: getattr(arguments, name, None) for name in DATA_OPTIONS}
    return {
        name: value if isinstance(value, str) else ",".join(value)
        for name, value in values.items()
        if value
    }


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"Warning: {message}", file=sys.stderr)


def _report(error: Exception) -> int:
    """Print what went wrong, with a traceback only if it is our fault."""
    is_mistake = _is_mistake(error)
    if is_mistake or isinstance(error, OSError) or hasattr(error, "get_http_status_code"):
        print(f"Error: {error}", file=sys.stderr)
    else:
        traceback.print_exception(error)
    return MISTAKE if is_mistake else FAILED


def _is_mistake(error: Exception) -> bool:
    if hasattr(error, "get_http_status_code"):  # MLflow's, for an unknown model or a wrong password
        return error.get_http_status_code() < 500 or str(error).startswith("Not a proper")
    if isinstance(error, ModuleNotFoundError):
        return not str(error.name).startswith("ipr_mlflow")
    if isinstance(error, ImportError):
        return "extra `" in str(error)
    return isinstance(error, InputError | OSError) and not isinstance(error, ConnectionError)

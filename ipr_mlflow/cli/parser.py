"""From the words of a command to its verb and arguments."""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

from ipr_mlflow.cli.options import Option
from ipr_mlflow.version import __version__

# Each is a module of this package with a docstring, `OPTIONS` and `run`. It imports its job only
# in `run`, so that --help and a mistyped option answer at once.
VERBS = (
    "train",
    "predict",
    "compare",
    "coverage",
    "attach",
    "evaluate",
    "update",
    "monitor",
    "promote",
)


def parse(argv: Sequence[str]) -> Namespace:
    parser = ArgumentParser(
        "ipr-mlflow",
        description="How far off each prediction of a regression model is likely to be.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    verbs = parser.add_subparsers(dest="verb", required=True, metavar="VERB")
    flags = set()
    for verb in VERBS:
        module = import_module(f"{__package__}.{verb}")
        purpose = module.__doc__
        command = verbs.add_parser(
            verb,
            help=purpose,
            description=purpose,
            usage=f"%(prog)s {_positionals(module.OPTIONS)} [options]",
            allow_abbrev=False,
            add_help=False,
        )
        command.set_defaults(run=module.run)
        for title, members in module.OPTIONS.items():
            section = command.add_argument_group(title)
            for option in members:
                option.add_to(section)
                flags |= {option.names} if option.read is bool else set()
        printing = command.add_argument_group("printing")
        printing.add_argument("--json", action="store_true", help="the result, as one object")
        printing.add_argument("-h", "--help", action="help", help="this page")
    return parser.parse_args(_tidied(argv, flags | {"--json"}))


def _positionals(sections: Mapping[str, Sequence[Option]]) -> str:
    """For the line of usage, which would otherwise open the help with every option."""
    options = [option for members in sections.values() for option in members]
    return " ".join(option.names.upper() for option in options if not option.names.startswith("-"))


def _tidied(argv: Sequence[str], flags: set[str]) -> list[Any]:
    """Also take options as `mlflow run` writes them: `--log_target true`, `--bounds -1,1`."""
    words: list[str] = []
    for word in argv:
        last = words[-1] if words else ""
        if word.startswith("--"):
            name, equals, value = word.partition("=")
            words.append(name.replace("_", "-") + equals + value)
        elif last in flags and word.lower() in ("true", "false"):
            words[-1] = last if word.lower() == "true" else f"--no-{last[2:]}"
        elif last.startswith("--") and "=" not in last and re.match(r"-[\d.]|-inf", word):
            words[-1] = f"{last}={word}"
        else:
            words.append(word)
    return [word for word in words if word != "--no-json"]

"""Run a function in a fresh process, with this checkout's package or that of an earlier release."""

import multiprocessing
import sys
from pathlib import Path
from unittest.mock import patch

HELP = "a folder with release 0.3, as `git worktree add FOLDER 3d33959` makes it"


def fresh_process(release=None):
    """A pool of one process, which imports ipr_mlflow from the folder `release` if there is one."""
    folder = Path(release or Path(__file__).parents[1]).resolve()
    with patch.object(sys, "path", [str(folder), *sys.path]):
        return multiprocessing.get_context("spawn").Pool(1)


def run(release, function, *arguments):
    with fresh_process(release) as process:
        return process.apply(function, arguments)

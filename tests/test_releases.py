"""Programs that follow an earlier release's docs keep working."""

import re
import shlex
import subprocess

import pytest

from ipr_mlflow.cli.parser import parse
from tests.samples import ROOT

FIRST_PAGES = ["README.md", "data.md", "networks.md", "production.md", "python.md", "serving.md"]
SECOND_PAGES = [*FIRST_PAGES, "api.md", "decisions.md", "tuning.md", "tutorial.md"]
# Each release's commit, and its pages that have Python.
RELEASES = {
    "e1d5c81": FIRST_PAGES,
    "7a0a217": SECOND_PAGES,
    "3d33959": [*SECOND_PAGES, "distribution.md", "forecasts.md", "updating.md"],
}


def git(*words):
    done = subprocess.run(["git", *words], cwd=ROOT, capture_output=True)
    if done.returncode:
        pytest.skip("needs the repository's history")
    return done.stdout.decode()


def files(release, suffix, *paths):
    listed = git("ls-tree", "-r", "--name-only", release, *paths).split()
    return [file for file in listed if file.endswith(suffix)]


def blocks(release, file):
    return re.findall(r"^```(\w+)\n(.*?)^```", git("show", f"{release}:{file}"), re.M | re.S)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("release", "page"), [(release, page) for release in RELEASES for page in RELEASES[release]]
)
def test_its_python_runs(release, page, cli):
    if page == "networks.md":
        pytest.importorskip("torch")
    names = {}
    for language, code in blocks(release, page if page == "README.md" else f"docs/{page}"):
        if language == "python":
            exec(code, names)
        elif page == "tutorial.md" and code.startswith("ipr-mlflow"):
            cli(*shlex.split(code)[1:])
    assert names


@pytest.mark.parametrize("release", RELEASES)
def test_its_commands_parse(release):
    pages = files(release, ".md", "README.md", "docs")
    shell = [code for page in pages for language, code in blocks(release, page) if language == "sh"]
    lines = re.findall("(?m)^ipr-mlflow .*", "".join(shell))
    assert len(lines) > 10
    for _, *words in (shlex.split(line, comments=True) for line in lines):
        assert parse(words).verb == words[0]

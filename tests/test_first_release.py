"""The examples in the first release's docs run unchanged."""

import re
import shlex
import subprocess

import pytest

from ipr_mlflow.cli.parser import parse
from tests.samples import ROOT

RELEASE = "e1d5c81"
PAGES = [
    "README",
    *(f"docs/{name}" for name in ("data", "networks", "production", "python", "serving")),
]


def blocks(page, language):
    shown = subprocess.run(["git", "show", f"{RELEASE}:{page}.md"], cwd=ROOT, capture_output=True)
    if shown.returncode:
        pytest.skip("needs the repository's history")
    return re.findall(rf"^```{language}\n(.*?)^```", shown.stdout.decode(), re.M | re.S)


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES)
def test_its_python_runs(page, store):
    if page.endswith("networks"):
        pytest.importorskip("torch")
    exec("\n".join(blocks(page, "python")), {})


def test_its_commands_parse():
    text = "".join(
        b for page in [*PAGES, "docs/commands", "docs/compare"] for b in blocks(page, "sh")
    )
    commands = [shlex.split(line, comments=True) for line in re.findall("(?m)^ipr-mlflow .*", text)]
    assert len(commands) > 10
    for _, *words in commands:
        assert parse(words).verb == words[0]

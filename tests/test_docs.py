"""The README and the docs: their Python runs, their commands parse, and their links lead on."""

import doctest
import inspect
import re
import runpy
import shlex
import subprocess
import sys
from pkgutil import resolve_name

import pytest

import ipr_mlflow.data
from ipr_mlflow.cli.parser import VERBS, parse
from tests.samples import ROOT

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]


def text(page):
    return page.read_text(encoding="utf-8")


def name_of(page):
    return page.relative_to(ROOT).with_suffix("").as_posix().removeprefix("docs/")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text(page), re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", text(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def api_names():
    """Every name on the API's page, with the methods that it lists."""
    entries = re.findall(r"^::: (\S+)((?:\n .*)*)", text(DOCS / "api.md"), re.M)
    for name, options in entries:
        yield name
        for members in re.findall(r" members: \[(.*)\]", options):
            yield from (f"{name}.{member}" for member in members.split(", "))


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page, "python") and page.stem != "tutorial"],
    ids=name_of,
)
def test_the_python_runs(page, store):
    if page.stem == "networks":
        pytest.importorskip("torch")
    exec("\n".join(blocks(page, "python")), {})


def test_the_commands_parse():
    lines = [line for page in PAGES for block in blocks(page, "sh") for line in block.splitlines()]
    commands = [shlex.split(line, comments=True) for line in lines if line.startswith("ipr-mlflow")]
    assert commands
    for _, *words in commands:
        assert parse(words).verb == words[0]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^#):]*)#?([^):]*)\)", text(page)):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_opens_with_a_typical_result():
    head, *lines = (line.split() for line in blocks(PAGES[0], "text")[0].splitlines())
    rows = [dict(zip(head, line[1:], strict=True)) for line in lines]
    assert rows
    for row in rows:
        assert float(row["lower"]) < float(row["prediction"]) < float(row["upper"])


def test_the_api_has_every_public_name():
    public = [
        f"{home.__name__}.{name}" for home in (ipr_mlflow, ipr_mlflow.data) for name in home.__all__
    ]
    constants = re.search(r"from ipr_mlflow.data import (.*)", text(DOCS / "api.md"))[1].split(", ")
    assert set(public) - set(api_names()) == {f"ipr_mlflow.data.{name}" for name in constants}


@pytest.mark.parametrize("name", list(api_names()))
def test_each_public_name_has_an_example_that_runs(name, store):
    if name.endswith("VarianceNetwork"):
        pytest.importorskip("torch")
    docstring = inspect.getdoc(resolve_name(name))
    example = doctest.DocTestParser().get_doctest(docstring, {}, name, None, None)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    outcome = doctest.DocTestRunner(verbose=False, optionflags=flags).run(example)
    assert outcome.attempted and not outcome.failed


def test_the_reference_is_complete():
    reference = text(DOCS / "reference.md")
    with_tables = runpy.run_path(DOCS / "refresh.py")["with_tables"]
    assert reference == with_tables(reference), "Run python docs/refresh.py."
    source = "".join(map(text, (ROOT / "ipr_mlflow").rglob("*.py")))
    tags = set(re.findall(r'"(ipr\.[a-z_.]*[a-z])"', source))
    assert set(re.findall(r"`(ipr\.[a-z_.]+)`", reference)) == tags
    assert [verb for verb in VERBS if f"| `{verb}` |" not in reference] == []


@pytest.mark.slow
def test_the_site_builds_strictly_and_fetches_nothing(tmp_path):
    pytest.importorskip("mkdocstrings")
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True)
    assert "confidence_levels" in text(tmp_path / "api.html")
    for page in tmp_path.rglob("*.html"):
        assert not re.findall(r'<(?:link|script|img)[^>]*(?:src|href)="(?:https?:)?//', text(page))

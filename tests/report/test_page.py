import os
import re
import shutil
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from ipr_mlflow.assessment.judging import assess
from ipr_mlflow.report.page import render_report
from ipr_mlflow.report.wording import findings
from tests.assessment.orders import fitted, noisy_when_large, orders

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

MARKUP = '<script>alert("$x_$")</script>'
X, Y = orders(600, 1, noisy_when_large)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(html)
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += f" {data} "


@pytest.fixture(scope="module")
def assessment():
    """Of a model whose worst rows have markup as a value, in a column named with markup."""

    def marked_up(seed):
        X, y = orders(1500, seed, lambda X: np.where(X["city"] == "Oslo", 5, 1))
        return X.replace({"city": {"Oslo": MARKUP}}).rename(columns={"city": "<b>city"}), y

    X, y = marked_up(1)
    return assess(fitted(*marked_up(0)), X, y, by=X["<b>city"])


@pytest.fixture(scope="module")
def html(assessment):
    return render_report(assessment, f"Title {MARKUP}", [f"Note {MARKUP}"])


def test_page_is_self_contained(html):
    assert [link[:11] for link in Page(html).links] == ["data:image/"] * 3
    assert "url(" not in html and "@import" not in html


def test_names_and_values_are_shown_as_text(html):
    page = Page(html)
    assert not {"script", "b"} & set(page.tags)
    for text in (f"Title {MARKUP}", f"Note {MARKUP}", "By <b>city", f"<b>city is “{MARKUP}”"):
        assert text in page.text


def test_page_gives_the_verdict_thresholds_row_counts_and_metrics(assessment, html):
    expected = [
        *(finding.headline for finding in findings(assessment)),
        *(f"reliability < {threshold}" for threshold in assessment.review["threshold"]),
        *(f"{line.group} {line.rows}" for line in assessment.by_group.itertuples()),
        *assessment.metrics,
    ]
    text = Page(html).text
    assert [part for part in expected if part not in text] == []


AWKWARD = {
    "needs at least 60 rows": lambda: assess(fitted(X, Y), X[:10], Y[:10], by=X["day"][:10]),
    "Too few rows to judge": lambda: assess(fitted(X, Y), X[:1], Y[:1]),
    "Too few periods to judge": lambda: assess(fitted(X, Y), X, Y, time=X["day"].dt.quarter),
    "share one reliability": lambda: assess(fitted(X, Y, "constant"), X, Y),
    "Every prediction is exact": lambda: assess(fitted(X, 0 * Y + 3.3), X, 0 * Y + 3.3),
    "larger than expected": lambda: assess(fitted(X, 0 * Y), X, Y),
    "near zero": lambda: assess(fitted(X, 0 * Y, error_scale="relative"), X, 0 * Y),
    "% of the prediction": lambda: assess(fitted(X, Y, error_scale="relative"), X, Y),
    "0 > ": lambda: assess(fitted(pd.DataFrame(X.to_numpy()), Y), pd.DataFrame(X.to_numpy()), Y),
}


@pytest.mark.parametrize("phrase", AWKWARD)
def test_awkward_cases_are_put_into_words(phrase):
    text = Page(render_report(AWKWARD[phrase](), "Awkward")).text
    assert phrase in text
    assert not re.search(r"\b(nan|inf)\b", text)


@pytest.mark.slow
@pytest.mark.parametrize("width", [420, 1100])
def test_page_fits_a_browser_window(html, width):
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium") or pytest.skip("no chromium")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=quiet)
        page = browser.new_page(viewport={"width": width, "height": 800})
        page.set_content(html)
        assert page.evaluate("document.documentElement.scrollWidth") == width
        assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 3

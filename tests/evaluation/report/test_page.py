import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import ipr_mlflow
from ipr_mlflow.core.formats import number
from ipr_mlflow.evaluation.assessment.judging import assess
from ipr_mlflow.evaluation.report.page import render_report
from ipr_mlflow.evaluation.report.wording import findings
from tests.evaluation.assessment.orders import fitted, noisy_when_large, orders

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
    for text in (
        f"Title {MARKUP}",
        f"Note {MARKUP}",
        "for every <b>city",
        f"<b>city is “{MARKUP}”",
    ):
        assert text in page.text


def test_page_gives_the_verdict_thresholds_row_counts_and_metrics(assessment, html):
    expected = [
        *(finding.headline for finding in findings(assessment)),
        *(f"reliability < {threshold}" for threshold in assessment.review["threshold"]),
        *(f" {x.rows} {number(x.expected_error)} " for x in assessment.by_group.itertuples()),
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
    "Which rows can skip review?": lambda: assess(
        fitted(X, Y), X[:3], Y[:3], tolerance=9, min_precision=0.6
    ),
    "would take too long": lambda: assess(fitted(X[:60], Y[:60], "sav"), X[60:70], Y[60:70]),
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


@pytest.fixture
def undrawn(monkeypatch):
    """Drawing the figures takes most of a page's time."""
    monkeypatch.setattr("ipr_mlflow.evaluation.report.page._data_uri", lambda figure: "")


def sections(html):
    """Each section's opening paragraph and the lines of its tables, by its heading."""
    found = {}
    for heading, body in re.findall(r"<section>\s*<h2>(.*?)</h2>(.*?)</section>", html, re.S):
        answer = re.match(r'\s*<p class="answer">(.*?)</p>', body)[1]
        lines = [Page(line).text for line in re.findall(r"<tr>(.*?)</tr>", body, re.S)[1:]]
        found[Page(heading).text] = Page(answer).text, lines
    return found


def test_every_section_opens_with_its_answer(html):
    assert len(sections(html)) == html.count("<section") >= 7


def test_the_header_names_what_was_judged(undrawn):
    model = fitted(X, Y.rename("minutes"), "constant")
    text = Page(render_report(assess(model, X, Y), "Title", facts={"Model": MARKUP})).text
    assert f"Target minutes Predicted by lr Error estimated by constant Model {MARKUP}" in text
    assert re.search(rf"Date 20\d\d-\d\d-\d\d .* ipr-mlflow {ipr_mlflow.__version__}", text)


@pytest.mark.parametrize("show_rows", [False, True])
def test_the_least_reliable_rows_have_reasons_and_show_data_only_if_asked(show_rows, undrawn):
    model, rows = fitted(X, Y), X.set_axis([f"customer-{k}" for k in X.index])
    worst = model.predict_reliability(rows)["expected_error"].idxmax()
    html = render_report(assess(model, rows, Y, show_rows=show_rows), "Reasons")
    answer, lines = sections(html)["Why are the least reliable rows uncertain?"]
    assert len(lines) == 5 and "for the first: size" in answer
    for data in (worst, f"{rows['size'][worst]:.6g}", number(Y[rows.index == worst].item())):
        assert (data in lines[0]) == show_rows
    assert ("customer-" in html) == show_rows


def test_failing_groups_come_first_and_tiny_ones_last(undrawn):
    rows, y = orders(2000, 2)
    city = rows["city"].mask(rows.index < 2, "Aden").mask(rows.index > 1987, "Bern")
    y = y + city.map({"Suva": 3, "Oslo": 1.5}).fillna(0)
    html = render_report(assess(fitted(*orders(2000, 0), "constant"), rows, y, by=city), "Cities")
    answer, lines = sections(html)["Do they hold for every city?"]
    assert re.match(r"Coverage is too low in 2 of 7 groups: Suva \(.*\) and Oslo \(", answer)
    assert "Too small to judge: 2 groups" in answer
    assert [line.split()[0] for line in lines[:2] + lines[-2:]] == ["Suva", "Oslo", "Bern", "Aden"]
    assert ["too few rows to judge" in line for line in lines] == 5 * [False] + 2 * [True]


def test_no_table_shows_worse_rows_than_those_named_as_the_worst(undrawn):
    def noise(X):
        return 1 + 0.3 * X["size"] + 6 * X["weight"].isna() * X["express"] + 2 * X["express"]

    assessment = assess(fitted(*orders(2000, 0, noise)), *orders(800, 1, noise))
    page = sections(render_report(assessment, "Worst"))
    worst = assessment.segments["ratio"].max()
    assert f"errors are {worst:.2f} times the mean" in page["Where is the model worst?"][0]
    lines = " ".join(page["Which columns make a prediction less reliable?"][1])
    ratios = [*map(float, re.findall(r"([\d.]+) times the mean", lines))]
    assert ratios and 1.2 <= min(ratios) <= max(ratios) <= round(worst, 2)


def test_a_column_that_only_moves_the_estimate_names_no_weak_spot(undrawn):
    model = fitted(*orders(2000, 0, lambda X: noisy_when_large(X) + 3 * X["express"]))
    page = sections(render_report(assess(model, X, Y), "Drivers"))
    size, express, *_ = page["Which columns make a prediction less reliable?"][1]
    assert "size > " in size
    assert express.startswith("express") and express.endswith("not clearly larger")


def test_the_top_opens_with_one_sentence_and_names_no_output_or_option(undrawn):
    model = fitted(
        X, Y.rename("minutes"), error_scale="relative", tolerance=0.05, min_precision=0.7
    )
    rows, y = orders(600, 2, lambda X: 3 * noisy_when_large(X))
    assessment = assess(model, rows.assign(city="Bern"), y + 5)
    html = render_report(assessment, "Title", cautions=["List it in --drop."])
    top = Page(html.partition("<body>")[2].partition("<section>")[0]).text
    assert top.startswith(f"Title Predictions of minutes are off by {assessment.error.value:.1%}")
    assert sum(finding.tone == "bad" for finding in findings(assessment)) >= 5
    assert not re.search(r"\w_\w|--\w|=", top)
    assert "--drop" in Page(html).text


def test_the_groups_and_the_labels_with_the_largest_errors_are_named(undrawn):
    def noise(X):
        return X["city"].map({"Oslo": 5, "Suva": 4}).fillna(1)

    rows, y = orders(800, 1, noise)
    page = sections(
        render_report(assess(fitted(*orders(1500, 0, noise)), rows, y, by=rows["city"]), "")
    )
    answer = page["For which city are predictions least reliable?"][0]
    assert re.findall(r"(\w+) \(off by", answer) == ["Oslo", "Suva"]
    answer = page["Which columns make a prediction less reliable?"][0]
    assert "where city is “Oslo” or “Suva”:" in answer


def test_the_rule_of_thumb_is_a_line_of_its_table(undrawn):
    rows = X[X["size"] > 4]  # less reliable than most, so 0.1 would pick far more than a tenth
    model = fitted(*orders(1500, 0, noisy_when_large))
    text = Page(render_report(assess(model, rows, Y[rows.index]), "")).text
    [(threshold, share)] = re.findall(r"reliability < ([\d.]+) picks the worst ([\d.]+%)", text)
    picked = model.predict_reliability(rows)["reliability"] < float(threshold)
    assert share == f"{picked.mean():.1%}"
    assert "tenth" not in text

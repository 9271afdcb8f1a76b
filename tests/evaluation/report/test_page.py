import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import ipr_mlflow
from ipr_mlflow.core.formats import number
from ipr_mlflow.evaluation.finding import Finding, Verdict
from ipr_mlflow.evaluation.report.page import render_report
from ipr_mlflow.evaluation.report.summary import main_findings
from tests.evaluation.assessment.orders import assess, fitted, noisy_when_large, orders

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
        "Which <b>city is worst?",
        f"largest for {MARKUP}",
    ):
        assert text in page.text


def test_page_gives_the_verdict_thresholds_row_counts_and_metrics(assessment, html):
    expected = [
        *(finding.headline for finding in main_findings(assessment)),
        *(f"reliability < {threshold}" for threshold in assessment.review["threshold"]),
        *(f" {x.rows} {number(x.expected_error)} " for x in assessment.by_group.itertuples()),
        *assessment.metrics,
    ]
    text = Page(html).text
    assert [part for part in expected if part not in text] == []


AWKWARD = {
    "Too few rows to tell where": lambda: assess(fitted(X, Y), X[:10], Y[:10], by=X["day"][:10]),
    "takes at least 5 rows": lambda: assess(fitted(X, Y), X[:1], Y[:1]),
    "takes at least 5 periods": lambda: assess(fitted(X, Y), X, Y, time=X["day"].dt.quarter),
    "share one reliability": lambda: assess(fitted(X, Y, "constant"), X, Y),
    "Every prediction is exact": lambda: assess(fitted(X, 0 * Y + 3.3), X, 0 * Y + 3.3),
    "Which rows can skip review?": lambda: assess(
        fitted(X, Y), X[:3], Y[:3], tolerance=9, min_precision=0.6
    ),
    "would take too long": lambda: assess(
        fitted(X[:60], Y[:60], "sav"), X[60:70], Y[60:70], show_rows=True
    ),
    "larger than expected": lambda: assess(fitted(X, 0 * Y), X, Y),
    "near zero": lambda: assess(fitted(X, 0 * Y, error_scale="relative"), X, 0 * Y),
    "as a share of the prediction": lambda: assess(fitted(X, Y, error_scale="relative"), X, Y),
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
    """Each section's findings, the lines of its tables and whether it is open, by its heading."""
    found = {}
    for opened, heading, body in re.findall(
        r"<details(.*?)>.*?<h2>(.*?)</h2>(.*?)</details>", html, re.S
    ):
        answers = [Page(item).text[2:] for item in re.findall(r"<li>(.*?)</li>", body, re.S)]
        lines = [Page(line).text for line in re.findall(r"<tr>(.*?)</tr>", body, re.S)[1:]]
        found[Page(heading).text] = " ".join(answers), lines, bool(opened)
    return found


def test_a_sound_model_gets_one_picture_and_no_open_section(undrawn):
    sound = assess(fitted(*orders(2000, 0), "constant"), *orders(1500, 1))
    html = render_report(sound, "Sound")
    top = html.partition("<body>")[2].partition("<details")[0]
    assert top.count("<img") == 1 and len(Page(top).text.split()) < 120
    assert len(sections(html)) >= 7 and "<details open" not in html


def test_a_section_that_found_a_fault_is_open(undrawn):
    page = sections(render_report(assess(fitted(*orders(2000, 0)), X, Y), "Noisy"))
    assert page["Do the intervals hold?"][2] and not page["What are all the metrics?"][2]


def test_a_refusal_heads_the_page(assessment, undrawn):
    refusal = Finding(Verdict.FAILED, "Refused", MARKUP)
    text = Page(render_report(assessment, "Title", decision=refusal).partition("<body>")[2]).text
    assert text.startswith(f"Title Refused: {MARKUP}")


def test_the_header_names_what_was_judged(undrawn):
    model = fitted(X, Y.rename("minutes"), "constant")
    text = Page(render_report(assess(model, X, Y), "Title", facts={"Model": MARKUP})).text
    assert f"Target minutes Predicted by lr Error estimated by constant Model {MARKUP}" in text
    assert re.search(rf"Date 20\d\d-\d\d-\d\d .* ipr-mlflow {ipr_mlflow.__version__}", text)


@pytest.mark.parametrize("show_rows", [False, True])
def test_the_least_reliable_rows_are_shown_only_if_asked(show_rows, undrawn):
    model, rows = fitted(X, Y), X.set_axis([f"customer-{k}" for k in X.index])
    worst = model.predict_reliability(rows)["expected_error"].idxmax()
    html = render_report(assess(model, rows, Y, show_rows=show_rows), "Reasons")
    assert ("customer-" in html) == show_rows
    if show_rows:
        lines = sections(html)["Which rows are least reliable, and why?"][1]
        data = worst, f"{rows['size'][worst]:.6g}", number(Y[rows.index == worst].item())
        assert len(lines) == 5 and all(cell in lines[0] for cell in data)


@pytest.mark.parametrize("show_rows", [False, True])
def test_a_label_that_under_five_rows_have_is_shown_only_if_asked(show_rows, undrawn):
    def with_rare_label(seed, n_rare):
        rows, y = orders(600, seed)
        rare = rows.index < n_rare
        return rows.assign(city=rows["city"].mask(rare, "ann@example.org")), y * (1 + rare)

    model, (rows, y) = fitted(*with_rare_label(0, 30)), with_rare_label(1, 4)
    for by in (rows["city"], None):
        html = render_report(assess(model, rows, y, by=by, show_rows=show_rows), "Rare")
        assert ("ann@example.org" in html) == show_rows


def test_groups_are_ranked_by_their_error_and_tiny_ones_come_last(undrawn):
    rows, y = orders(2000, 2)
    city = rows["city"].mask(rows.index < 6, "Aden")
    y, model = (
        y + city.map({"Suva": 3, "Oslo": 2, "Aden": 1.5}).fillna(0),
        fitted(*orders(2000, 0), "constant"),
    )
    html = render_report(assess(model, rows, y, by=city), "Cities")
    answer, lines, _ = sections(html)["Which city is worst?"]
    errors = (y - model.predict(rows)).abs().groupby(city).mean().sort_values(ascending=False)
    assert [line.split()[0] for line in lines] == [*errors.index.drop("Aden"), "Aden"]
    assert answer.startswith(
        f"By city, errors are largest for Suva ({errors['Suva']:.2f}) and Oslo "
        f"({errors['Oslo']:.2f}). Coverage is too low in 2 of 6 groups: Suva ("
    )
    assert "city is “" not in html  # no other section ranks them


def test_the_summary_names_the_top_of_the_same_ranking():
    rows, y = orders(1000, 2, lambda X: 1 + (X["city"] == "Oslo"))
    city = rows["city"].mask(rows.index < 12, "Aden")
    found = assess(fitted(*orders(1000, 0)), rows, y + 30 * (rows.index == 0), by=city)
    assert found.by_group["group"][:2].tolist() == ["Aden", "Oslo"]
    [said] = [each.headline for each in main_findings(found) if each.headline.startswith("By")]
    assert re.fullmatch(r".* for Aden \([\d.]+, perhaps by chance\) and Oslo \([\d.]+\)", said)


def test_groups_that_are_too_small_to_fail_do_not_pass(undrawn):
    model, day = fitted(*orders(2000, 0)), (X.index // 25).to_series(name="day")
    found = assess(model, X, Y, by=day, groups=day)
    answer = sections(render_report(found, "Days"))["Which day is worst?"][0]
    assert found.metrics["picp"] < 0.4
    assert "Too few groups to tell whether coverage is right in 24 of 24 groups" in answer


def test_no_table_shows_worse_rows_than_those_named_as_the_worst(undrawn):
    def noise(X):
        return 1 + 0.3 * X["size"] + 6 * X["weight"].isna() * X["express"] + 2 * X["express"]

    assessment = assess(fitted(*orders(2000, 0, noise)), *orders(800, 1, noise))
    page = sections(render_report(assessment, "Worst"))
    worst = assessment.segments["ratio"].max()
    assert f": {worst:.2f} times the mean" in page["Where is the model worst?"][0]
    lines = " ".join(page["Which columns make a prediction less reliable?"][1])
    ratios = [*map(float, re.findall(r"([\d.]+) times the mean", lines))]
    assert ratios and 1.2 <= min(ratios) <= max(ratios) <= round(worst, 2)


def test_a_column_that_only_moves_the_estimate_names_no_weak_spot(undrawn):
    model = fitted(*orders(2000, 0, lambda X: noisy_when_large(X) + 3 * X["express"]))
    page = sections(render_report(assess(model, X, Y), "Drivers"))
    size, express, *_ = page["Which columns make a prediction less reliable?"][1]
    assert "size > " in size
    assert express.startswith("express") and express.endswith("not clearly larger")


def test_the_top_names_no_output_or_option(undrawn):
    model = fitted(
        X, Y.rename("minutes"), error_scale="relative", tolerance=0.05, min_precision=0.7
    )
    rows, y = orders(600, 2, lambda X: 3 * noisy_when_large(X))
    assessment = assess(model, rows.assign(city="Bern"), y + 5)
    html = render_report(assessment, "Title", cautions=["List it in --drop."])
    top = Page(html.partition("<body>")[2].partition("<details")[0]).text
    assert top.startswith(f"Title i Predictions of minutes are off by {assessment.error.value:.1%}")
    assert sum(finding.failed for finding in main_findings(assessment)) >= 4
    assert not re.search(r"\w_\w|--\w|=", top)
    assert "--drop" in Page(html).text


def test_the_labels_with_the_largest_errors_are_named(undrawn):
    def noise(X):
        return X["city"].map({"Oslo": 5, "Suva": 4}).fillna(1)

    rows, y = orders(800, 1, noise)
    page = sections(render_report(assess(fitted(*orders(1500, 0, noise)), rows, y), ""))
    lines = page["Which columns make a prediction less reliable?"][1]
    assert "city is “Oslo” or “Suva”" in lines[0]


def test_the_rule_of_thumb_is_a_line_of_its_table(undrawn):
    rows = X[X["size"] > 4]  # less reliable than most, so 0.1 would pick far more than a tenth
    model = fitted(*orders(1500, 0, noisy_when_large))
    text = Page(render_report(assess(model, rows, Y[rows.index]), "")).text
    [(threshold, share)] = re.findall(r"reliability < ([\d.]+) picks the worst ([\d.]+%)", text)
    picked = model.predict_reliability(rows)["reliability"] < float(threshold)
    assert share == f"{picked.mean():.1%}"

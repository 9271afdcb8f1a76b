"""The report in a real browser, from a phone to a wide screen."""

import shutil

import numpy as np
import pytest

from ipr_mlflow.evaluation.report.page import render_report
from tests.evaluation.assessment.orders import assess, fitted, orders

pytestmark = pytest.mark.slow

# MLflow's artifact pane is about 710 wide. Around 650 and 1090 the layout changes.
WIDTHS = [320, 390, 480, 640, 650, 660, 710, 900, 1080, 1100, 1280, 1440, 1920]
LONG = "an_unbroken_name_" * 6
STICKING_OUT = """() => [...document.querySelectorAll("table, th, td, img")].filter(element => {
    const own = element.getBoundingClientRect();
    const room = element.closest(".table, details, header").getBoundingClientRect();
    return own.width && (own.right > room.right + 1 || element.scrollWidth > own.width + 1);
}).map(element => element.innerText)"""


@pytest.fixture(scope="module")
def page():
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or pytest.skip("needs chromium on the PATH")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=quiet).new_page()


@pytest.mark.parametrize("unit", [1, 1e-4, 1e10])
def test_nothing_is_cut_off(page, unit):
    def with_long_names(seed):
        X, y = orders(1500, seed, lambda X: np.where(X["city"] == "Oslo", 5, 1))
        return X.replace({"city": {"Oslo": LONG}}).rename(columns={"city": LONG}), unit * y

    asked = {"tolerance": 2 * unit, "min_precision": 0.8, "show_rows": True}
    X, y = with_long_names(1)
    assessment = assess(
        fitted(*with_long_names(0)), X, y, by=X[LONG].rename(f"{LONG}again"), **asked
    )
    page.set_content(render_report(assessment, LONG, [LONG], {"Model": LONG}))
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.locator("table").count() == 9
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(STICKING_OUT) == [], width
        assert page.evaluate("document.documentElement.scrollWidth") == width


def test_the_check_notices_a_table_that_is_cut_off(page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.set_content(f'<div class="table" style="overflow: auto"><table><td>{LONG}</table></div>')
    assert LONG in page.evaluate(STICKING_OUT)

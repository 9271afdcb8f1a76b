"""The tracking UI in a real browser. Set IPR_SCREENSHOTS to a folder to keep pictures of it."""

import os
import shutil
from pathlib import Path

import mlflow
import pytest

from tests.samples import server

pytestmark = pytest.mark.slow
HEADLINE = ("picp", "reliability_corr", "reliability_rmse")


@pytest.fixture
def page():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page()
        page.route(
            lambda url: url.startswith("http") and "//127.0.0.1" not in url,
            lambda route: route.abort(),
        )
        page.set_viewport_size({"width": 1200, "height": 1000})
        page.set_default_timeout(60_000)
        yield page


def keep(target, name, **options):
    if folder := os.getenv("IPR_SCREENSHOTS"):
        target.wait_for_timeout(1_000)
        target.screenshot(path=Path(folder, f"{name}.png"), **options)


def test_two_runs_side_by_side_and_the_report_inside_the_ui(cli, page):
    results = [
        cli("train", "friedman", "--reliability", method, "--trials", 0, "--json")
        for method in ("auto", "avg_dist")
    ]
    store = ["--backend-store-uri", mlflow.get_tracking_uri(), "--workers", 1]
    with server("mlflow", "server", *store) as address:
        runs = f"{address}/#/experiments/0/runs"
        page.goto(f"{runs}?workflowType=machine_learning")
        page.get_by_role("button", name="Close", exact=True).click()  # the assistant's panel
        page.get_by_role("button", name="Columns").click()
        for hidden in ("Dataset", "Source", "Models"):
            page.get_by_text(hidden, exact=True).last.click()
        for metric in HEADLINE:
            page.get_by_placeholder("Search columns").fill(metric)
            page.get_by_text(metric, exact=True).first.click()
            cells = page.locator(f'[role=gridcell][col-id="metrics.`{metric}`"]')
            cells.nth(1).wait_for()
            newest_first = [result["metrics"][metric] for result in reversed(results)]
            assert list(map(float, cells.all_inner_texts())) == pytest.approx(newest_first)
        page.keyboard.press("Escape")
        keep(page, "compare_runs", clip={"x": 198, "y": 8, "width": 994, "height": 320})

        page.goto(f"{runs}/{results[0]['run_id']}/artifacts/report.html")
        report = page.frame_locator("iframe")
        report.get_by_text("The error estimate beats a constant one").wait_for()
        assert report.locator("img").evaluate_all(
            "all => all.map(image => image.naturalWidth > 0)"
        ) == 3 * [True]
        keep(page, "report", clip={"x": 460, "y": 210, "width": 710, "height": 490})

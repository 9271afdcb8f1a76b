"""The tracking UI in a real browser. Set IPR_SCREENSHOTS to a folder to keep pictures of it."""

import json
import os
import shutil
from pathlib import Path
from urllib.parse import urlencode

import mlflow
import pytest

from tests.samples import server

pytestmark = pytest.mark.slow
# The metrics are a grid of loose cells, in which a row is those with the same top.
VALUES_BESIDE = """link => [...document.querySelectorAll("[role=rowgroup] > div")]
    .filter(cell => cell.style.top == link.parentElement.style.top && !cell.contains(link))
    .map(cell => cell.innerText)"""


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
    ids = [result["run_id"] for result in results]
    store = ["--backend-store-uri", mlflow.get_tracking_uri(), "--workers", 1]
    with server("mlflow", "server", *store) as address:
        query = {
            "runs": json.dumps(ids),
            "experiments": '["0"]',
            "workflowType": "machine_learning",
        }
        page.goto(f"{address}/#/compare-runs?{urlencode(query)}")
        page.get_by_role("button", name="Close", exact=True).click()  # the assistant's panel
        for section in ("Visualizations", "Parameters"):
            page.get_by_text(section, exact=True).first.click()
        for metric in ("reliability_corr", "reliability_rmse", "picp"):
            shown = page.get_by_role("link", name=metric, exact=True).evaluate(VALUES_BESIDE)
            logged = [result["metrics"][metric] for result in results]
            assert sorted(map(float, shown)) == pytest.approx(sorted(logged), abs=1e-3)
        page.locator(".ReactVirtualized__Grid").evaluate_all(
            "all => all.map(g => g.scrollTop = 315)"
        )
        keep(page, "compare_runs", clip={"x": 198, "y": 8, "width": 994, "height": 900})

        page.goto(f"{address}/#/experiments/0/runs/{ids[0]}/artifacts/report.html")
        report = page.frame_locator("iframe")
        report.get_by_text("The error estimate beats a constant one").wait_for()
        assert report.locator("img").evaluate_all(
            "all => all.map(image => image.naturalWidth > 0)"
        ) == 3 * [True]
        keep(page, "report_in_ui")

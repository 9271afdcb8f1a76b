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
        page.set_default_timeout(90_000)
        yield page


def keep(target, name, **options):
    if folder := os.getenv("IPR_SCREENSHOTS"):
        target.screenshot(path=Path(folder, f"{name}.png"), **options)


def test_two_runs_side_by_side_and_the_report_inside_the_ui(cli, page):
    results = [
        cli("train", "friedman", "--reliability", method, "--trials", 0, "--json")
        for method in ("auto", "avg_dist")
    ]
    ids = [result["run_id"] for result in results]
    store = ["--backend-store-uri", mlflow.get_tracking_uri(), "--workers", 1]
    with server("mlflow", "server", *store) as address:
        query = urlencode({"runs": json.dumps(ids), "experiments": '["0"]'})
        page.goto(f"{address}/#/compare-runs?{query}")
        for metric in ("reliability_corr", "reliability_rmse", "picp"):
            row = page.locator("tr", has=page.get_by_text(metric, exact=True)).last
            row.wait_for()
            shown = [float(text) for text in row.locator("td").all_inner_texts()[-2:]]
            assert shown == pytest.approx(
                [result["metrics"][metric] for result in results], abs=1e-3
            )
        keep(page, "compare_runs", full_page=True)

        page.goto(f"{address}/#/experiments/0/runs/{ids[0]}/artifacts/report.html")
        report = page.frame_locator("iframe")
        report.get_by_text("The error estimate beats a constant one").wait_for()
        assert report.locator("img").evaluate_all(
            "all => all.map(image => image.naturalWidth > 0)"
        ) == 3 * [True]
        keep(page, "report_in_ui")

"""The tracking UI in a real browser. Set IPR_SCREENSHOTS to a folder to keep pictures of it."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import ipr_mlflow
from ipr_mlflow.tracking.links import PORT
from tests.samples import server
from tests.tracking.awkward import awkward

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


@pytest.fixture
def address(store):
    with server(
        "mlflow", "server", "--backend-store-uri", store.tracking_uri, "--workers", 1
    ) as at:
        yield at


def open_page(page, url):
    page.goto(url)
    page.get_by_role("button", name="Close", exact=True).click()  # the assistant's panel


def test_the_printed_link_shows_runs_side_by_side_and_a_run_explains_itself(cli, page, address):
    results = [
        cli("train", "friedman", "--reliability", method, "--trials", trials, "--json")
        for method, trials in [("avg_dist", 0), ("auto", 8)]
    ]
    result = results[-1]
    open_page(page, address + re.search(r"/#/\S+", " ".join(result["summary"]))[0])
    for metric in HEADLINE:
        cells = page.locator(f'[role=gridcell][col-id="metrics.`{metric}`"]')
        cells.nth(1).wait_for()
        newest_first = [result["metrics"][metric] for result in reversed(results)]
        assert list(map(float, cells.all_inner_texts())) == pytest.approx(newest_first)
        box = cells.first.bounding_box()
        assert box["x"] + box["width"] <= page.viewport_size["width"]
    keep(page, "compare_runs")

    run = f"{address}/#/experiments/0/runs/{result['run_id']}"
    page.goto(run)
    for said in filter(re.compile("The error estimate|Tuning").match, result["summary"]):
        page.get_by_text(said, exact=True).wait_for()
    keep(page, "run")

    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Report: ").click(modifiers=["Control"])
    opened.value.wait_for_url(f"{run}/artifacts/report.html*")
    opened.value.close()
    page.goto(f"{run}/artifacts/report.html")
    report = page.frame_locator("iframe")
    report.get_by_text("The error estimate beats a constant one").first.wait_for()
    assert set(report.locator("img").evaluate_all("all => all.map(i => i.naturalWidth > 0)")) == {
        True
    }

    page.goto(f"{run}/artifacts/tuning/outcome.png")
    page.reload()  # the pane reads its address only once
    page.locator("img[src^='blob:']:visible").first.wait_for()
    keep(page, "tuning")


def test_a_card_shows_names_as_they_are_and_its_commands_work_when_pasted(page, address, store):
    X, y = awkward()
    model = ipr_mlflow.ReliabilityRegressor("lr", "constant", random_state=0)
    result = ipr_mlflow.train(model, X, y, n_trials=0, register="it's mine")
    assert not ipr_mlflow.promote("it's mine", 1, X, y + 1e6).promoted
    [logged] = store.get_run(result.run_id).outputs.model_outputs

    open_page(page, f"{address}/#/experiments/0/models/{logged.model_id}")
    page.get_by_text(y.name, exact=True).first.wait_for()
    keep(page, "model")

    page.goto(f"{address}/#/models/it's mine/versions/1")
    page.get_by_text("models:/it").wait_for()
    card = page.get_by_role("heading", name="Limits").locator("..")
    keep(page, "version")
    assert card.inner_text().startswith("Refused as @champion on ")
    assert all(name in card.locator("table").nth(1).inner_text() for name in X)
    assert not card.locator("img, em, iframe").count()
    assert "/runs/" in card.locator("a").get_attribute("href")  # the only link: to the gate's run

    serve, request = card.locator("pre").all_inner_texts()
    with server("bash", "-c", serve.strip().removesuffix(f"-p {PORT}") + '"$@"', "-") as served:
        pasted = request.replace(f"http://127.0.0.1:{PORT}", served)
        [answer] = json.loads(subprocess.check_output(["bash", "-c", pasted]))["predictions"]
    assert answer["lower"] < answer["prediction"] < answer["upper"]

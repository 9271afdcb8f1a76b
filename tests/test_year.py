"""A simulated year of the nightly loop, in which each mishap must be told and mended."""

import mlflow
import pytest

from projects.production import year

pytestmark = pytest.mark.slow


def held(outcome, where=slice(None)):
    """The share of the coming week's true sales in the champion's 90% intervals."""
    week = outcome.coming_week[where]
    return week.sales.between(week.lower, week.upper).mean()


def width(outcome, where=slice(None)):
    week = outcome.coming_week[where]
    return (week.upper - week.lower).mean()


def mae(outcome):
    return (outcome.coming_week.sales - outcome.coming_week.prediction).abs().mean()


def in_hills(week):
    return week.region == "hills"


def elsewhere(week):
    return week.region != "hills"


def test_a_year(store):
    with mlflow.start_run():
        outcomes = year.run()
    usual_width = width(outcomes["the first model"])

    def told(what, *words, status):
        outcome = outcomes[what]
        assert outcome.status == status, outcome.output
        assert all(each in outcome.output for each in words), outcome.output
        return outcome

    def is_mended(outcome, scale=1):
        # A week's 168 rows give coverage a standard error of 0.025.
        return held(outcome) > 0.8 and width(outcome) < 1.3 * scale * usual_width

    for calm in ("calm", "the feed is mended", "their correction", "the year's end"):
        monitored = told(f"{calm}, monitor", "No alarm", status=0)
        assert len(monitored.output.splitlines()) < 9
        told(f"{calm}, update", "Promoted", status=0)

    lower = "Alarm: targets are lower than expected, since 2025-03-02, and still are"
    told("a broken feed, monitor", lower, "Every one is 0", status=1)
    assert is_mended(told("a broken feed, update", "No version was made", status=1))
    assert held(told("the guard is overruled", "Forced", status=0)) < 0.5
    assert is_mended(told("a rollback", "Forced", status=0))

    told("labels in cents, monitor", "higher than expected, since 2025-04-11", status=1)
    assert is_mended(told("labels in cents, update", "grossly miss", status=1))
    assert not is_mended(outcomes["the cents are forced"])
    assert is_mended(outcomes["their correction, update"])

    told("a wrong date, monitor", "2052-05-31", "No alarm", status=0)
    assert held(told("a wrong date, update", "2052-05-31", status=0), elsewhere) > 0.8

    dead = "for region 'hills', targets are lower than expected, since 2025-07-20"
    assert held(told("a dead region, monitor", dead, status=1), in_hills) == 0
    followed = outcomes["update on day 214"]
    assert min(held(followed, in_hills), held(followed, elsewhere)) > 0.8
    assert width(followed, elsewhere) < 1.3 * usual_width
    told("the region is back, monitor", "the fault has ended", "'hills'", status=1)
    assert is_mended(outcomes["update on day 260"])

    told(
        "a tripling, monitor", "Alarm: targets are higher than expected, since 2025-10-28", status=1
    )
    carried = told("three weeks on, update", "retrain", status=0)
    retrained = told("retraining", "Promoted", status=0)
    assert held(carried) > 0.8
    assert is_mended(retrained, scale=3)
    assert mae(retrained) < mae(carried) / 5

    # Two fits, the five latest updates, and perhaps one that had the alias before.
    assert len(store.search_model_versions()) <= 8

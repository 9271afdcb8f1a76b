"""Which tables and methods are tried, and which checks are known to miss."""

from tests.truth.answers import ANSWERS
from tests.truth.stages import STAGES, Case, trial_of
from tests.truth.tables import FAMILIES, INPUTS

METHODS = ["auto", "constant", "lr"]
TABLES = [
    *(Case(name) for name in FAMILIES),
    *(Case(name, bounded=True) for name, family in FAMILIES.items() if family.bounds),
    *(Case("continuous", name) for name in INPUTS if name != "plain"),
    *(Case("overdispersed counts", name) for name in ("few distinct rows", "groups", "weights")),
]
CASES = [table._replace(method=method) for table in TABLES for method in METHODS]
QUICK = [
    Case("rare counts"),
    Case("mostly 0", method="lr", bounded=True),
    Case("shares", method="constant"),
    Case("continuous", "0 or a year", "constant"),
    Case("overdispersed counts", "groups", "lr"),
]
# For a case, the stages and answers that miss. docs/results/truth.md says why.
KNOWN_MISSES = {
    Case("skewed"): {("update", "quantiles")},
    Case("skewed", method="lr"): {("conformalize", "mean")},
    Case("two modes"): {("update", "p_above")},
    Case("mostly 0"): {("update", "expected_error")},
    Case("skewed", bounded=True): {("update", "quantiles")},
    Case("mostly 0", bounded=True): {("update", "expected_error")},
    Case("continuous", "0 or a year", method="lr"): {("fit", "interval"), ("saved", "interval")},
    Case("continuous", "groups"): {
        ("update", "interval"),
        ("update", "quantiles"),
        ("update", "mean"),
        ("update", "p_above"),
    },
    Case("continuous", "weights", method="constant"): {
        ("fit", "quantiles"),
        ("saved", "quantiles"),
    },
    Case("continuous", "weights", method="lr"): {
        ("conformalize", "quantiles"),
        ("update", "quantiles"),
    },
    Case("overdispersed counts", "few distinct rows"): {("update", "no_alarm")},
    Case("overdispersed counts", "groups", method="lr"): {("update", "p_above")},
}


def figures_of(case):
    """The figure of each stage and answer."""
    trials = (trial_of(case, stage) for stage in STAGES)
    found = {(t.stage, name): check(t) for t in trials for name, check in ANSWERS.items()}
    unchecked = INPUTS[case.inputs].unchecked
    return {key: fig for key, fig in found.items() if fig is not None and key[1] not in unchecked}

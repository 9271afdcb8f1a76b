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
# For a case, the stages and answers that miss, each with the largest gap that it may have.
# docs/results/truth.md says why.
KNOWN_MISSES = {
    Case("two modes"): {("update", "p_above"): 0.053},
    Case("continuous", "many labels"): {("fit", "quantiles"): 0.027},
    Case("continuous", "weights"): {("fit", "quantiles"): 0.05},
    Case("continuous", "weights", "constant"): {("fit", "quantiles"): 0.052},
}


def figures_of(case):
    """The figure of each stage and answer."""
    trials = (trial_of(case, stage) for stage in STAGES)
    found = {(t.stage, name): check(t) for t in trials for name, check in ANSWERS.items()}
    unchecked = INPUTS[case.inputs].unchecked
    return {key: fig for key, fig in found.items() if fig is not None and key[1] not in unchecked}

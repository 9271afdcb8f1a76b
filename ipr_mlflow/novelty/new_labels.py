"""Make the distribution of a new label start from that of the average label.

Trees take every new label for the same old one, and give it that one's level and spread. Folds do
not show that, as each takes another. So the final model is asked, and the difference is made up.
"""

import numpy as np
import pandas as pd

from ..core.rows import sample_index
from ..reliability.auto import Auto
from .additive import is_logged
from .axes import Code
from .doubts import Model
from .measured import MeasuredDoubt

MOST_ROWS = 1_000
PRIOR_ROWS = 10  # with this many rows of rare labels, the model's own answer counts for half
NEW_LABEL = "\ue000"  # a character for private use, and no word


def recentred(doubt: MeasuredDoubt, model: Model, table: pd.DataFrame) -> MeasuredDoubt:
    reader, outcome, axis = model.reader, model.outcome, doubt.axis
    column = axis.columns[0]
    # A user's estimator may refuse a new label.
    can_be_asked = outcome.name or is_logged(outcome)
    if not (isinstance(axis, Code) and column.kind == "category" and can_be_asked):
        return doubt

    def average(cells: pd.DataFrame) -> tuple[float, float]:
        """Of the rows' centres, and of their variances."""
        rows = reader.read(cells)[0]
        rows = rows.but(prediction=outcome.predict(rows))
        if not isinstance(model.reliability, Auto):  # no other method moves the centre by a label
            return float(rows.prediction.mean()), 0.0
        estimate, widening = model.reliability.estimate(rows, outcome), doubt.widening
        center = estimate.targets_at(widening.tail_scores).mean()
        return float(center), float(np.mean(widening.std(estimate) ** 2))

    known = table.iloc[sample_index(len(table), MOST_ROWS, 0)]
    renamed = known.copy()
    renamed[column.name] = np.full(len(known), NEW_LABEL, object)
    (usual, usual_variance), (new, new_variance) = average(known), average(renamed)
    # Rare labels are read as new ones, and so have taught the model what those mean.
    texts = [each.name for each in reader.encoder.columns if each.kind == "category"]
    n_rare = reader.encoder.vocabularies[texts.index(column.name)].n_rare
    untaught = PRIOR_ROWS / (PRIOR_ROWS + n_rare)
    shift = untaught * (usual - new) / (new if outcome.log_target else 1)
    sizes = doubt.sizes.copy()
    sizes[0] += untaught * max(usual_variance - new_variance, 0) / doubt.growth[0]
    return doubt.but(sizes=sizes, shift=float(shift), relative=outcome.log_target)

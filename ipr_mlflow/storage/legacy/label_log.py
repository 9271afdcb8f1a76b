"""Format 3 knew of no new codes, so each label in its log stands alone."""

from typing import Any

import numpy as np


def migrate(state: dict[str, Any]) -> dict[str, Any]:
    if not (updates := state.get("updates")):
        return {}
    outcomes = updates.log.outcomes.but(case=np.zeros(len(updates.log), np.uint16))
    return {"updates": updates.but(log=updates.log.but(outcomes=outcomes))}

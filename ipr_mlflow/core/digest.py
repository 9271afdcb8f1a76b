"""A short fingerprint of data and settings that is the same in every process."""

import hashlib

import numpy as np
import pandas as pd


def digest(*parts: pd.DataFrame | pd.Series | np.ndarray | str | None) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        if part is None or isinstance(part, str):
            hashed.update(repr(part).encode())
        else:
            table = pd.DataFrame(part)
            hashed.update(repr([*map(str, table.columns), len(table)]).encode())
            if not table.empty:
                hashed.update(pd.util.hash_pandas_object(table, index=False).to_numpy().tobytes())
    return hashed.hexdigest()[:16]

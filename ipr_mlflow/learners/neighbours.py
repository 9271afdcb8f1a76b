"""The nearest rows, exactly, with ties going to the earlier row."""

import numpy as np

SPARE = 4  # rows on the first short list beyond those that are wanted
MAX_LISTED_CELLS = 2**22


class NeighbourSearch:
    """A library's search rounds and breaks ties in its own way, so it only draws up a short list.

    Distances are then taken afresh, and the list is made longer where a tie may reach past it.
    """

    def __init__(self, known: np.ndarray, p: float = 2) -> None:
        from sklearn.neighbors import NearestNeighbors  # slow to import, and few models need it

        self.known, self.p, self.search = known, p, NearestNeighbors(p=p).fit(known)

    def nearest(
        self, rows: np.ndarray, count: int, n_listed: int = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Distances to, and positions of, the nearest known rows: (rows, count) each."""
        n_listed = min(n_listed or count + SPARE, len(self.known))
        step = max(MAX_LISTED_CELLS // (n_listed * rows.shape[1]), 1)
        parts = [
            self._among(rows[k : k + step], count, n_listed) for k in range(0, len(rows), step)
        ]
        distance, index = map(np.vstack, zip(*parts, strict=True))
        return distance, index

    def _among(self, rows: np.ndarray, count: int, n_listed: int) -> tuple[np.ndarray, np.ndarray]:
        listed = np.sort(self.search.kneighbors(rows, n_listed, return_distance=False), axis=1)
        measured = np.linalg.norm(self.known[listed] - rows[:, None], self.p, axis=2)
        # Equal distances may differ in their last bits, and by the machine.
        order = np.argsort(measured.astype(np.float32), axis=1, kind="stable")[:, :count]
        distance, index = (np.take_along_axis(of, order, 1) for of in (measured, listed))
        tied = distance[:, -1] >= (1 - 1e-6) * measured.max(axis=1) - 1e-6
        if n_listed < len(self.known) and tied.any():
            distance[tied], index[tied] = self.nearest(rows[tied], count, 4 * n_listed)
        return distance, index

"""The labels of a text column and the words in them, kept as hashes.

A hash can be tested against guesses, so only what at least 5 rows share is kept. A rarer label is
read as one that training never saw.
"""

import re
from itertools import pairwise

import numpy as np
import pandas as pd

from ..core.parts import Part
from .fingerprints import hash_labels
from .shared import LEAST_ROWS

MAX_INDICATORS = 64
MANY_INDICATORS = 8  # for a column with too many labels to give each its own
MAX_LABELS, MAX_WORDS = 50_000, 20_000  # the most common ones are kept
WORDS_PER_LABEL = 48  # pairs included; a longer text counts for its beginning
WORD = re.compile(r"\w+")


class Vocabulary(Part, name="vocabulary"):
    """A column's labels, each with its rank by frequency.

    With more than `few` labels, a column has `many`. What those say about the target is then left
    for each model to learn, from the labels and from the words that several of them share.
    """

    hashes: np.ndarray  # sorted
    ranks: np.ndarray
    n_indicators: int
    n_repeated: int  # the rank that all rare and unseen labels share
    n_rare: int = 0  # training rows whose label was not kept
    many: bool = False
    words: np.ndarray = np.empty(0, np.uint64)  # sorted hashes
    n_slots: int = 0  # the most known words in one label

    def __init__(self, labels: np.ndarray, few: int | None) -> None:
        hashes, counts = np.unique(hash_labels(labels), return_counts=True)
        ranks = np.argsort(np.argsort(-counts, kind="stable"))
        kept = (counts >= LEAST_ROWS) & (ranks < MAX_LABELS)
        self.hashes, self.ranks = hashes[kept], ranks[kept]
        self.n_repeated, self.n_rare = int(kept.sum()), int(counts[~kept].sum())
        self.n_indicators = min(self.n_repeated, MAX_INDICATORS)
        if few is not None and len(hashes) > few:
            self.many, self.n_indicators = True, min(self.n_indicators, few, MANY_INDICATORS)
            self._learn_words(labels)

    @property
    def ranked(self) -> bool:
        """Whether the rank is a feature, because the indicators leave too much out."""
        return self.many or self.n_indicators in (0, MAX_INDICATORS)

    def rank(self, labels: np.ndarray) -> np.ndarray:
        """Rare and unseen labels rank last."""
        return np.append(self.ranks, len(self.ranks))[_look_up(self.hashes, hash_labels(labels))]

    def word_numbers(self, labels: np.ndarray) -> np.ndarray:
        """Each label's known words, by their place in `words`, padded with -1: (rows, slots)."""
        codes, distinct = pd.factorize(labels)
        label, words = _words_in(distinct)
        place = _look_up(self.words, words)
        label, place = label[place >= 0], place[place >= 0]
        slot = np.arange(len(label)) - np.searchsorted(label, label)
        numbers = np.full((len(distinct), WORDS_PER_LABEL), -1, np.int32)
        numbers[label, slot] = place
        return numbers[codes, : self.n_slots]

    def _learn_words(self, labels: np.ndarray) -> None:
        """Keep the words that occur in several labels, and in enough rows."""
        codes, distinct = pd.factorize(labels)
        label, words = _words_in(distinct[:MAX_LABELS])
        hashes, word, n_labels = np.unique(words, return_inverse=True, return_counts=True)
        n_rows = np.bincount(word, np.bincount(codes)[label], len(hashes))
        shared = np.flatnonzero((n_labels > 1) & (n_rows >= LEAST_ROWS))
        common = shared[np.argsort(-n_labels[shared], kind="stable")[:MAX_WORDS]]
        self.words = np.sort(hashes[common])
        self.n_slots = int(np.bincount(label[np.isin(words, self.words)], minlength=1).max())


def _look_up(known: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """Each hash's place among the sorted known ones, or -1."""
    if not len(known):
        return np.full(len(hashes), -1)
    place = np.searchsorted(known, hashes).clip(max=len(known) - 1)
    return np.where(known[place] == hashes, place, -1)


def _words_in(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each word and each pair of words, the position of its label and its hash."""
    found = []
    for label in labels:
        words = WORD.findall(label[:1_000].lower())[: WORDS_PER_LABEL * 2 // 3]
        found.append([*dict.fromkeys([*words, *map(" ".join, pairwise(words))])][:WORDS_PER_LABEL])
    label = np.repeat(np.arange(len(found)), [len(words) for words in found])
    return label, hash_labels(np.array([word for words in found for word in words], object))

"""Word counts and free text, as weighted words."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from polyhop.tables.prose import words_of
from polyhop.types import Array, Matrix, Sparse


@dataclass(frozen=True)
class Words:
    """Mostly-zero columns, such as word counts: weighted by the root of IDF, and scaled to unit rows."""

    columns: Array
    idf: Array

    @staticmethod
    def weights(used: Array, n: int) -> Array:
        """The `idf` of words that are `used` by so many of `n` nodes."""
        return np.asarray(np.sqrt(1 + np.log((1 + n) / (1 + used))))

    def transform(self, X: Matrix) -> Sparse:
        """The word columns of `X`, sparse. A gap counts as zero."""
        counts = sparse.csr_array(X if len(self.columns) == X.shape[1] else X[:, self.columns])
        values = np.arcsinh(np.nan_to_num(counts.data)) * self.idf[counts.indices]
        rows = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
        norms = np.sqrt(np.bincount(rows, values**2, minlength=counts.shape[0]))
        values /= np.where(norms > 0, norms, 1)[rows]
        return sparse.csr_array((values.astype(X.dtype), counts.indices, counts.indptr), shape=counts.shape)


@dataclass(frozen=True)
class Text:
    """The words that two nodes or more share, and the weight of each."""

    vocabulary: tuple[str, ...]
    idf: Array

    @classmethod
    def fit(cls, texts: Sequence[str], codes: Array) -> Text | None:
        """From the distinct `texts`, and which of them each node has. None if no word recurs."""
        from sklearn.feature_extraction.text import CountVectorizer

        if not any(map(words_of, texts)):
            return None
        counter = CountVectorizer(analyzer=words_of, binary=True)
        used = np.bincount(codes, minlength=len(texts)) @ counter.fit_transform(texts)
        vocabulary = tuple(counter.get_feature_names_out()[used > 1].tolist())
        return cls(vocabulary, Words.weights(used[used > 1], len(codes))) if vocabulary else None

    def transform(self, texts: Sequence[str], codes: Array) -> Sparse:
        """A unit row for each of `codes`. Words that are new are left out."""
        from sklearn.feature_extraction.text import CountVectorizer

        counts = CountVectorizer(analyzer=words_of, vocabulary=self.vocabulary, dtype=np.float64).transform(
            texts
        )
        return Words(np.arange(len(self.idf)), self.idf).transform(counts)[codes]

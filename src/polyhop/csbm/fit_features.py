"""The class centers and noise of a block model, from the features of labeled nodes."""

import numpy as np
import scipy.sparse as sp

from polyhop.csbm.recipes import spread_centers
from polyhop.features import Encoder
from polyhop.types import Array, Matrix

LABELS_PER_FEATURE = 20
"""With fewer, a covariance is too rough to predict an error from."""
MAX_FEATURES = 256
FOLDS = 10
TUNING_ROWS = 1500
"""Rows on which the ridge's strength is chosen. The time grows with their cube."""


def fit_features(rows: Matrix, codes: Array) -> tuple[Array, Array]:
    """The centers (L, d) and covariances (L, d, d) of `rows`, or of their scores if they are too wide."""
    counts = np.bincount(codes)
    narrow = min(len(codes) / LABELS_PER_FEATURE, MAX_FEATURES)
    if rows.shape[1] > max(narrow, len(counts) - 1):
        rows = held_out_scores(rows, codes)
    rows = np.asarray(rows.toarray() if sp.issparse(rows) else rows, np.float64)
    blocks = np.split(rows[np.argsort(codes, kind="stable")], np.cumsum(counts)[:-1])
    means = np.array([block.mean(axis=0) for block in blocks])
    scatters = np.array(
        [(block - mean).T @ (block - mean) for block, mean in zip(blocks, means, strict=True)]
    )
    pooled, width = scatters.sum(axis=0) / max(len(codes) - len(counts), 1), rows.shape[1]
    # Each class counts as many more rows as there are columns, with the pooled covariance.
    covariances = (scatters + width * pooled) / (counts - 1 + width)[:, None, None]
    return _shrunk(means, counts, pooled), covariances


def held_out_scores(rows: Matrix, codes: Array) -> Array:
    """``L - 1`` ridge scores for each row, by weights that have not seen it."""
    from sklearn.linear_model import Ridge, RidgeCV
    from sklearn.model_selection import PredefinedSplit, cross_val_predict

    rows = Encoder.fit_transform(rows)[1].astype(float)  # As the estimators see them.
    classes, shuffled = codes.max() + 1, np.random.default_rng(0).permutation(len(codes))
    targets, sample = spread_centers(classes, classes - 1, 1.0)[codes], shuffled[:TUNING_ROWS]
    alphas = np.logspace(-3, 3, 13) * ((rows[sample] ** 2).sum() / len(sample) or 1)
    ridge = Ridge(RidgeCV(alphas).fit(rows[sample], targets[sample]).alpha_)
    # Even folds: with uneven ones, or one row left out, scores lean away from their class, and so reveal it.
    folds = PredefinedSplit(np.argsort(np.lexsort((shuffled, codes))) % FOLDS)
    scores = cross_val_predict(ridge, rows, targets, cv=folds).reshape(targets.shape)
    return np.asarray(scores - scores.mean(axis=0))


def _shrunk(means: Array, counts: Array, pooled: Array) -> Array:
    """The class means without the spread that sampling error adds, which hops would amplify like signal."""
    middle, roots = counts @ means / counts.sum(), np.sqrt(counts)[:, None]
    units = np.sqrt(pooled.diagonal())
    offsets = roots * (means - middle)
    scaled = np.divide(offsets, units, out=np.zeros_like(offsets), where=units > 0)
    correlations = pooled / np.outer(units, units).clip(1e-300)
    if np.abs(offsets[:, units == 0]).max(initial=0) > 0:  # A feature without noise leaves no doubt.
        return means
    spreads, directions = np.linalg.eigh(
        scaled @ np.linalg.pinv(correlations, 1e-10, hermitian=True) @ scaled.T
    )
    # Sampling error adds to each spread, and on its own reaches Marchenko and Pastur's edge.
    freedoms = np.array([np.count_nonzero(units), len(means) - 1])
    kept = np.sqrt(1 - freedoms.max() / spreads.clip(freedoms.max())) * (
        spreads > np.sqrt(freedoms).sum() ** 2
    )
    return np.asarray(middle + (directions * kept) @ directions.T @ offsets / roots)

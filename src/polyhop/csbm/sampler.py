"""One draw from a block model: its graph, features and labels."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import DTypeLike

from polyhop.csbm.checks import check_memory, whole
from polyhop.csbm.edges import band_counts, draw_edges
from polyhop.csbm.model import CSBM
from polyhop.dataset import Dataset
from polyhop.errors import InputError
from polyhop.graph import Graph
from polyhop.kernels.threads import run_tasks
from polyhop.progress import track
from polyhop.types import Array

MAX_NODES = 2**31 - 1
STREAM_VALUES = 1 << 18
"""Feature values per random stream. The streams depend on the model alone, never on the threads."""


def sample(csbm: CSBM, seed: int | None, dtype: DTypeLike) -> Dataset:
    """Draw from `csbm`. The graph of a seed does not depend on the model's features."""
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise InputError(f"dtype must be float32 or float64; got {np.dtype(dtype)}.")
    check_size(csbm, np.dtype(dtype).itemsize * csbm.n_features)
    graph_seed, feature_seed = np.random.SeedSequence(None if seed is None else whole("seed", seed)).spawn(2)
    labels = np.repeat(np.arange(csbm.n_classes), csbm.sizes)
    return Dataset(draw_graph(csbm, graph_seed), _draw_features(csbm, feature_seed, dtype), labels)


def draws(csbm: CSBM, count: int, seed: Sequence[int]) -> Iterator[Dataset]:
    """Independent samples, given that there is room to propagate each."""
    check_size(csbm, bytes_per_node=96 * csbm.n_features + 24 * csbm.n_classes + 64, bytes_per_edge=8)
    seeds = np.random.SeedSequence(seed).generate_state(count, np.uint64).tolist()
    return map(csbm.sample, track(seeds, "Sampling graphs"))


def draw_graph(csbm: CSBM, seed: np.random.SeedSequence) -> Graph:
    """The graph alone, of a model that has passed `check_size`."""
    if csbm.weights.equal:
        rates, weights = csbm.mean_connectivity, None
    else:
        rates, weights = csbm.connectivity, csbm.weights.per_node()
    return Graph.from_csr(draw_edges(csbm.sizes, rates, weights, csbm.n_nodes * csbm.mean_degree / 2, seed))


def check_size(csbm: CSBM, bytes_per_node: float, bytes_per_edge: float = 0) -> None:
    """Refuse a sample that cannot be held together with this much more per node and per edge."""
    n, edges = csbm.n_nodes, csbm.n_nodes * csbm.mean_degree / 2
    advice = "Use fewer nodes, edges or features. Raw hops have a theory that needs no sample"
    advice += "." if csbm.weights.equal else ": with degree weights, their signal and noise up to depth 4."
    if n > MAX_NODES:
        raise InputError(f"A sample can have up to {MAX_NODES:,} nodes; this model has {n:,}. {advice}")
    weighted = not csbm.weights.equal
    tiles = float(band_counts(csbm.sizes, edges, weighted).sum()) ** 2
    needed = (12 + bytes_per_edge) * edges + (24 + 12 * weighted + bytes_per_node) * n + 8 * tiles
    check_memory(needed, f"A sample of {n:,} nodes and {edges:,.0f} edges", advice)


def _draw_features(csbm: CSBM, seed: np.random.SeedSequence, dtype: DTypeLike) -> Array:
    n, width = csbm.n_nodes, csbm.n_features
    features = np.empty((n, width), dtype)
    ends = np.cumsum(csbm.sizes)
    if csbm.covariance is None:
        scales, rescale = np.sqrt(csbm.variances), np.multiply
    else:
        values, vectors = np.linalg.eigh(csbm.covariance)
        roots = (vectors * np.sqrt(values.clip(0))[..., None, :]) @ vectors.mT
        scales, rescale = np.broadcast_to(roots, (csbm.n_classes, width, width)), np.matmul  # type: ignore[assignment]

    def draw(task: tuple[int, np.random.SeedSequence]) -> None:
        start, stream = task
        block = features[start : start + step]
        _fill_with_unit_noise(block, csbm.noise, np.random.Generator(np.random.SFC64(stream)))
        low, high = np.searchsorted(ends, [start, start + len(block) - 1], side="right")
        for label, rows in enumerate(np.split(block, ends[low:high] - start), low):
            rescale(rows, scales[label], out=rows)
            rows += csbm.centers[label]

    step = max(1, STREAM_VALUES // width)
    starts = range(0, n, step)
    run_tasks(draw, list(zip(starts, seed.spawn(len(starts)), strict=True)))
    return features


def _fill_with_unit_noise(block: Array, law: str, rng: np.random.Generator) -> None:
    if law == "gaussian":
        rng.standard_normal(out=block, dtype=block.dtype)
    elif law == "uniform":
        block[:] = rng.uniform(-math.sqrt(3), math.sqrt(3), block.shape)
    else:
        block[:] = 2 * rng.integers(2, size=block.shape, dtype=np.int8) - 1

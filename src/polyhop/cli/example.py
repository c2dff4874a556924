"""The tables of `polyhop demo`: an imaginary phone company's accounts, their calls and their addresses."""

import numpy as np
import pandas as pd
import scipy.sparse as sp

from polyhop.csbm import CSBM
from polyhop.types import Array

SEGMENTS = np.array(["family", "student", "business", "retired"])
SIZES = [1200, 750, 600, 450]
CALLS = np.array([[9, 3, 2, 3], [3, 16, 1, 1], [2, 1, 20, 1], [3, 1, 1, 14]]) / 2600
"""The chance of a call between two accounts, by their segments."""
CENTERS = [[0, 0, 0, 0], [-0.7, -0.2, 0.5, -0.4], [0.1, 0.7, 0.1, 0.5], [0.8, -0.3, -0.5, 0.2]]
"""Each segment's mean age, spending, data use and taste in plans, against a noise of 1."""
SURVEYED = 0.15
HOURS, MINUTES = np.array([18, 21, 12, 13]), np.array([6, 4, 4, 9])
"""When each segment tends to call, and for how long."""
AT_ONE_ADDRESS = [3, 4, 5, 1.5]
"""The accounts of each segment for each of its addresses."""


def example_tables(seed: int = 0) -> dict[str, pd.DataFrame]:
    """Lifelike tables by name: text ids, skewed and mixed columns, gaps, repeats, few labels."""
    sample = CSBM(SIZES, CALLS, CENTERS).sample(seed)
    rng, n = np.random.default_rng(seed), sum(SIZES)
    ids = np.array([f"A-{number:05}" for number in rng.choice(100_000, n, replace=False)])
    age, spending, data_use, taste = sample.features.T

    accounts = pd.DataFrame(
        {
            "account": ids,
            "age": pd.Series((44 + 13 * age).clip(18, 95).round(), dtype="Int64").mask(rng.random(n) < 0.08),
            "monthly_bill": np.exp(3.6 + 0.5 * spending).round(2),
            "data_gb": np.exp(1.5 + 0.9 * data_use).round(1),
            "plan": np.array(["prepaid", "standard", "premium"])[np.digitize(taste, [-0.5, 0.8])],
            "region": pd.Series(rng.choice(["north", "south", "east", "west"], n)).mask(rng.random(n) < 0.03),
            "autopay": taste + rng.standard_normal(n) > 0,
            "segment": pd.Series(SEGMENTS[sample.labels]).where(rng.random(n) < SURVEYED),
        }
    )
    pairs = rng.permuted(np.column_stack(sp.triu(sample.graph.to_scipy()).nonzero()), axis=1)
    returned = pairs[rng.random(len(pairs)) < 0.1, ::-1]
    pairs = np.vstack([pairs, returned])
    pairs = np.repeat(pairs, rng.geometric(0.6, len(pairs)), axis=0)
    return {
        "calls": _calls(ids[pairs], sample.labels[pairs[:, 0]], rng),
        "addresses": _addresses(ids, sample.labels, rng),
        "accounts": accounts.sort_values("account", ignore_index=True),
    }


def _calls(pairs: Array, segments: Array, rng: np.random.Generator) -> pd.DataFrame:
    """A month of calls, whose hour and length depend a little on the segment of the caller."""
    hours = 24 * rng.integers(30, size=len(pairs)) + rng.normal(HOURS[segments], 6) % 24
    calls = pd.DataFrame(pairs, columns=["caller", "callee"]).assign(
        time=pd.Timestamp("2025-06-01") + pd.to_timedelta((3600 * hours).round(), "s"),
        minutes=(MINUTES[segments] * rng.lognormal(0, 1.1, len(pairs)) + 0.1).round(1),
    )
    return calls.sort_values("time", kind="stable", ignore_index=True).astype({"time": str})


def _addresses(ids: Array, segments: Array, rng: np.random.Generator) -> pd.DataFrame:
    """Where most accounts are billed. Those that share an address are often of one segment."""
    counts = (np.array(SIZES) / AT_ONE_ADDRESS).astype(int)
    own = (np.cumsum(counts) - counts)[segments] + rng.integers(counts[segments])
    places = np.where(rng.random(len(ids)) < 0.7, own, rng.integers(counts.sum(), size=len(ids)))
    names = [f"H-{number:04}" for number in rng.permutation(counts.sum())[places]]
    table = pd.DataFrame({"account": ids, "address": names})[rng.random(len(ids)) < 0.85]
    return table.sort_values("account", ignore_index=True)

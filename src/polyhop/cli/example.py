"""The tables of `polyhop demo`: the accounts of an imaginary phone company, and the calls between them."""

import numpy as np
import pandas as pd
import scipy.sparse as sp

from polyhop.csbm import CSBM

SEGMENTS = np.array(["family", "student", "business", "retired"])
SIZES = [1200, 750, 600, 450]
CALLS = np.array([[9, 3, 2, 3], [3, 16, 1, 1], [2, 1, 20, 1], [3, 1, 1, 14]]) / 2600
"""The chance of a call between two accounts, by their segments."""
CENTERS = [[0, 0, 0, 0], [-0.7, -0.2, 0.5, -0.4], [0.1, 0.7, 0.1, 0.5], [0.8, -0.3, -0.5, 0.2]]
"""Each segment's mean age, spending, data use and taste in plans, against a noise of 1."""
SURVEYED = 0.15


def example_tables(seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Lifelike calls and accounts: text ids, skewed and mixed columns, gaps, repeats, few labels."""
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
    calls = pd.DataFrame(ids[rng.permutation(np.vstack([pairs, returned]))], columns=["caller", "callee"])
    return calls, accounts.sort_values("account", ignore_index=True)

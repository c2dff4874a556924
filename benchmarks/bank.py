"""One command on a made-up bank's raw tables, against LightGBM on hand-made features.

Usage: python benchmarks/bank.py [--seeds 5] [--accounts 40000]
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from tasks import fraud

COMMAND = "predict transfers.csv devices.csv --nodes accounts.csv --label is_fraud --directed"


def run(folder):
    """The average precision, its stated interval, the seconds and the peak GiB of the whole process."""
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-m", "polyhop", *COMMAND.split()], cwd=folder, stdout=-1, text=True
    ) as job:
        summary, usage = job.stdout.read(), os.wait4(job.pid, 0)[2]
    seconds, risk = time.perf_counter() - start, pd.read_csv(folder / "predictions.csv", index_col=0)["p_1"]
    stated = re.search(r"precision (\S+) \(95% interval (\S+) to (\S+)\)", summary).groups()
    return (
        fraud.precision(folder, risk),
        *(100 * float(value) for value in stated),
        seconds,
        usage.ru_maxrss / 2**20,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--accounts", type=int, default=40_000)
    given, rows = parser.parse_args(), []
    for seed in range(given.seeds):
        with tempfile.TemporaryDirectory() as name:
            fraud.write(folder := Path(name), seed, given.accounts)
            start = time.perf_counter()
            by_hand = fraud.precision(folder, fraud.by_hand(folder))
            rows.append((by_hand, time.perf_counter() - start, *run(folder)))
    names = ["by hand", "its seconds", "polyhop", "estimate", "low", "high", "seconds", "GiB"]
    table = pd.DataFrame(np.array(rows), columns=names)
    print(pd.concat([table, table.agg(["mean"])]).round(1).to_string())


if __name__ == "__main__":
    main()

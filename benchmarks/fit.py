"""Fit and predict at depth 2, from a SciPy matrix, against SciPy with RidgeClassifier and PyG's SGConv.

Each time covers everything from the matrix to a class for every node, normalisation included.
Usage: python benchmarks/fit.py [citation] [products]
"""

import sys
import warnings
from functools import partial

import numpy as np
import scipy.sparse as sp
from common import WORKLOADS, best_time, workload

import polyhop as ph


def polyhop(A, X, y):
    return ph.PolyGNN(depth=2).fit(X, y, graph=A).transduction_


def scipy_ridge(A, X, y):
    from sklearn.linear_model import RidgeClassifier

    looped = A + sp.eye_array(A.shape[0], dtype=A.dtype, format="csr")
    scale = sp.diags_array(looped.sum(axis=1) ** -0.5)
    S = scale @ looped @ scale
    H = S @ (S @ X)
    return RidgeClassifier().fit(H[y >= 0], y[y >= 0]).predict(H)


def pyg_sgconv(A, X, y):
    """SGC's own recipe: 100 epochs of Adam at rate 0.2, on the labeled rows of the cached hops."""
    import torch
    from torch_geometric.nn import SGConv

    warnings.filterwarnings("ignore", "Sparse (invariant|CSR)")
    torch.manual_seed(0)
    adjacency = torch.sparse_csr_tensor(
        *(torch.from_numpy(part) for part in (A.indptr.astype(np.int64), A.indices.astype(np.int64), A.data)),
        size=A.shape,
    )
    x, labels = torch.from_numpy(X), torch.from_numpy(y)
    conv = SGConv(X.shape[1], int(y.max()) + 1, K=2, cached=True)
    with torch.no_grad():
        conv(x, adjacency)
    known, targets = conv._cached_x[labels >= 0], labels[labels >= 0]
    optimizer = torch.optim.Adam(conv.parameters(), lr=0.2, weight_decay=5e-6)
    for _ in range(100):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(conv.lin(known), targets).backward()
        optimizer.step()
    with torch.no_grad():
        return conv(x, adjacency).argmax(dim=1).numpy()


def measure(method, A, X, truth, labeled):
    """The best of five runs, or of as many as start within eight seconds, and the accuracy."""
    y, results = np.where(labeled, truth, -1), []
    method(A[:2000, :2000], X[:2000], y[:2000])  # Imports and compiled code load here.
    times = []
    while len(times) < 5 and sum(times) < 8:
        times.append(best_time(lambda: results.append(method(A, X, y)), 1))
    return min(times), 100 * np.mean(results[0][~labeled] == truth[~labeled])


def main(names=tuple(WORKLOADS)):
    for name in names:
        A, X, truth, labeled = workload(name)
        run = partial(measure, truth=truth, labeled=labeled)
        rows = {
            "PolyGNN": run(polyhop, A, X),
            "PolyGNN, features to standardise": run(polyhop, A, 3 * X + 1),
            "SciPy + RidgeClassifier": run(scipy_ridge, A, X),
            "PyG SGConv, cached": run(pyg_sgconv, A, X),
        }
        print(f"\n{name:34} {'seconds':>8} {'ratio':>6} {'accuracy':>9}")
        for method, (seconds, accuracy) in rows.items():
            print(f"{method:34} {seconds:8.2f} {seconds / rows['PolyGNN'][0]:6.1f} {accuracy:9.2f}")


if __name__ == "__main__":
    main(sys.argv[1:] or tuple(WORKLOADS))

"""A drop-in for PyTorch Geometric's ``SIGN`` transform."""

import copy
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from scipy import sparse

from polyhop.errors import InputError, require
from polyhop.graph import Graph
from polyhop.propagation import hops


@dataclass(frozen=True)
class SIGN:
    """Add ``x1, ..., xK`` to a PyG ``Data``, as ``torch_geometric.transforms.SIGN(K)`` does.

    ``xk = (D^-1/2 A^T D^-1/2)^k x``, where D holds the in-degrees. As in PyG, repeated edges add up,
    ``edge_weight`` is used if there is one, and no loop is added. The input is left as it was, and the
    results have the dtype and device of ``x``. No gradient flows through them.
    """

    K: int

    def __call__(self, data: Any) -> Any:
        torch = require("torch", "torch")
        x, edge_index, weights = (getattr(data, name, None) for name in ("x", "edge_index", "edge_weight"))
        if x is None or edge_index is None:
            raise InputError("SIGN needs a Data object with both x and edge_index.")
        if x.requires_grad or (weights is not None and weights.requires_grad):
            raise InputError("This SIGN passes no gradient. Detach x and edge_weight, or use PyG's own.")
        n, (sources, targets) = len(x), edge_index.numpy(force=True)
        if len(sources) and not 0 <= int(edge_index.min()) <= int(edge_index.max()) < n:
            raise InputError(f"edge_index must hold row numbers of x, from 0 to {n - 1:,}.")
        values = np.ones(len(sources), np.float32) if weights is None else weights.double().numpy(force=True)
        graph = Graph(sparse.csr_array((values, (targets, sources)), shape=(n, n)))
        features = (x if x.dtype == torch.float64 else x.float()).numpy(force=True)
        result = copy.copy(data)
        for k, hop in enumerate(islice(hops(graph, features, self.K, "sym"), 1, None), start=1):
            result[f"x{k}"] = torch.from_numpy(hop).to(x.device, x.dtype if x.is_floating_point() else None)
        return result

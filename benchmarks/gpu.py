"""One hop on a GPU against torch.sparse (cuSPARSE) and PyG. Needs only torch, Triton, NumPy, SciPy and Numba.

From a checkout, with nothing installed: `PYTHONPATH=src python benchmarks/gpu.py`.
"""

import importlib.util

import numpy as np
from common import best_time, workload

import polyhop as ph

WIDTHS = (8, 47, 128, 512)
CALLS = 10


def contenders(torch, graph, X, device):
    """Each library's way to ``S X``, with the operator already on the device."""
    S = graph.operator().to_scipy()
    arrays = (torch.from_numpy(array).to(device) for array in (S.indptr, S.indices, S.data))
    indptr, indices, values = arrays
    csr = torch.sparse_csr_tensor(indptr, indices, values, S.shape)
    found = {"polyhop": lambda: ph.propagate(graph, X, 1, device="cuda"), "torch.sparse": lambda: csr @ X}
    if importlib.util.find_spec("torch_geometric") and S.nnz * X.shape[1] < 2e9:  # It holds a row per edge.
        from torch_geometric.nn import SimpleConv

        edges = torch.from_numpy(np.stack(S.tocoo().coords[::-1]).astype(np.int64)).to(device)
        found["PyG"] = lambda: SimpleConv()(X, edges, values)
    return found


def seconds(torch, function):
    def calls():
        for _ in range(CALLS):
            function()
        torch.cuda.synchronize()

    calls()
    return best_time(calls, 5) / CALLS


def main():
    import torch

    if not torch.cuda.is_available():
        print("There is no GPU here, so nothing was measured.")
        return
    print(torch.cuda.get_device_name())
    for name in "citation", "products":
        graph = ph.Graph(workload(name)[0])
        for width in WIDTHS:
            functions = contenders(torch, graph, torch.randn(graph.n_nodes, width, device="cuda"), "cuda")
            torch.testing.assert_close(
                functions["polyhop"](), functions["torch.sparse"](), rtol=1e-4, atol=1e-4
            )
            times = {peer: seconds(torch, function) for peer, function in functions.items()}
            own = times.pop("polyhop")
            ratios = ", ".join(f"{time / own:.2f}x {peer}" for peer, time in times.items())
            print(f"{name:9} {width:4} columns  {1000 * own:7.3f} ms  {ratios}")


if __name__ == "__main__":
    main()

import pytest

import polyhop as ph
from polyhop.integrations import SIGN

pytestmark = pytest.mark.heavy


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_matches_pyg_with_repeats_loops_and_isolated_nodes(weighted, dtype):
    import torch
    from torch_geometric import transforms
    from torch_geometric.data import Data

    torch.manual_seed(0)
    dtype = getattr(torch, dtype)
    data = Data(x=torch.randn(40, 5, dtype=dtype), edge_index=torch.randint(35, (2, 150)), y=torch.ones(40))
    if weighted or dtype == torch.float64:  # PyG's own default weights are float32 only.
        data.edge_weight = torch.rand(150, dtype=dtype) if weighted else torch.ones(150, dtype=dtype)
    found, expected = transforms.Compose([SIGN(3)])(data), transforms.SIGN(3)(data)
    assert sorted(found.keys()) == sorted(expected.keys())
    for name in "x", "x1", "x2", "x3":
        torch.testing.assert_close(found[name], expected[name])
    assert "x1" not in data


def test_refuses_what_it_cannot_do():
    import torch
    from torch_geometric.data import Data

    edge_index = torch.tensor([[0], [1]])
    with pytest.raises(ph.InputError, match="both x and edge_index"):
        SIGN(1)(Data(edge_index=edge_index))
    with pytest.raises(ph.InputError, match="no gradient"):
        SIGN(1)(Data(x=torch.ones(2, 1, requires_grad=True), edge_index=edge_index))
    with pytest.raises(ph.InputError, match="row numbers"):
        SIGN(1)(Data(x=torch.ones(1, 1), edge_index=edge_index))

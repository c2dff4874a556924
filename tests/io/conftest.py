import pytest
import scipy.sparse as sp

import polyhop as ph


@pytest.fixture
def file(tmp_path):
    """Write text or bytes to a temporary file, and return its path."""

    def write(name, content):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(file):
    """Read an edge table and a node table that are given as text."""

    def run(edges, nodes=None, **options):
        return ph.read(file("edges.csv", edges), nodes and file("nodes.csv", nodes), **options)

    return run


@pytest.fixture(scope="session")
def edges_of():
    """The edges of a data set as {(source, target): weight}; an undirected one has its ids in order."""

    def listing(data):
        ids, matrix = [str(node) for node in data.graph.nodes], sp.coo_array(data.graph.to_scipy())
        entries = zip(matrix.row, matrix.col, matrix.data, strict=True)
        return {(ids[i], ids[j]): w for i, j, w in entries if data.graph.directed or ids[i] <= ids[j]}

    return listing


@pytest.fixture(scope="session")
def rows_of():
    """The rows of each relation of a data set, as pairs of ids."""

    def listing(data):
        nodes = data.graph.nodes
        return {
            own.name: [
                *zip(
                    nodes[own.sources],
                    (nodes if own.things is None else own.things)[own.targets],
                    strict=True,
                )
            ]
            for own in data.graph.relations
        }

    return listing

import re

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import polyhop as ph
from polyhop.report import write_prediction_report, write_report

NAMES = ["<script>x()</script>", "$5 to $10^{", "</svg><img src=x>", "猫\x00 & {{ 7 }}"]


def sample(classes, size, names=None):
    data = ph.CSBM.from_degree(classes * size, min(8, size / 2), 0.7, n_classes=classes, n_features=4).sample(
        seed=0
    )
    labels = data.labels if names is None else np.array(names, object)[data.labels]
    return ph.Dataset(data.graph, data.features, labels)


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    data, path = sample(4, 100, NAMES), tmp_path_factory.mktemp("report") / "report.html"
    result = ph.diagnose(data.graph, data.features, data.labels, max_depth=2)
    write_report(path, result, result.what_if(), title="<h1>", notes=["<img src=y>"])
    return path


def test_the_verdict_leads_and_each_figure_says_how_to_read_it(page, read):
    document = read(page)
    assert document.text[2].startswith("The graph helps.")
    assert document.tags.index("h1") < document.tags.index("svg")
    assert document.tags.count("figure") == document.tags.count("figcaption") == 5
    assert document.tags.count("svg") == 9
    assert list(document.sections)[1:4] == [
        "With the graph and without",
        "How deep to go",
        "What if the data were different",
    ]
    assert "homophily" not in " ".join(document.text[: document.text.index("The data")])


def test_names_stay_text_and_nothing_is_fetched(page, read):
    document = read(page)
    assert not {"script", "img", "link"} & set(document.tags)
    assert all(link.startswith(("#", "data:")) for link in document.links)
    assert {*NAMES[:3], "<h1>", "<img src=y>"} <= set(document.text)
    assert {*NAMES[:3], "猫\\x00 & {{ 7 }}"} <= set(document.drawn)


@pytest.mark.parametrize(("classes", "size"), [(2, 100), (200, 8)])
def test_the_page_stays_small_for_any_number_of_classes(tmp_path, read, classes, size):
    data = sample(classes, size)
    write_report(tmp_path / "r.html", ph.diagnose(data.graph, data.features, data.labels, max_depth=1))
    assert read(tmp_path / "r.html").tags.count("figure") == 4
    assert (tmp_path / "r.html").stat().st_size < 300_000


@pytest.mark.parametrize("size", [2, 30])
@pytest.mark.parametrize("lacks", ["features", "edges", "variation"])
def test_thin_data_still_give_a_page(tmp_path, read, size, lacks):
    data = sample(5, size)
    graph = sp.csr_array((5 * size, 5 * size)) if lacks == "edges" else data.graph
    X = {"features": None, "edges": data.features, "variation": np.ones(5 * size)}[lacks]
    result = ph.diagnose(graph, X, data.labels, max_depth=1)
    write_report(tmp_path / "r.html", result, result.what_if(0.5, (), (), 2))
    text = " ".join(read(tmp_path / "r.html").text)
    assert "The data" in text
    assert not re.search(r"\b(nan|inf|None)\b", text)


def test_a_report_on_predictions_describes_the_model(tmp_path, read):
    data = sample(2, 100, ["cat", "dog"])
    model = ph.PolyGNN(depth=1).fit(pd.DataFrame(data.features), data.labels, graph=data.graph)
    write_prediction_report(tmp_path / "r.html", data, model, "Pets")
    text = read(tmp_path / "r.html").text
    assert f"Model: {model.description_}." in text
    assert text[text.index("cat") + 1] == str(np.sum(model.transduction_ == "cat"))


@pytest.mark.heavy
def test_chromium_shows_and_prints_the_report(page, read, chromium, tmp_path):
    from PIL import Image

    (tmp_path / "dom.html").write_bytes(chromium(page, "--dump-dom").stdout)
    document = read(tmp_path / "dom.html")
    assert document.tags.count("svg") == 9
    assert not {"script", "img"} & set(document.tags)
    assert set(NAMES[:3]) <= set(document.drawn)

    chromium(page, "--window-size=1000,1200", f"--screenshot={tmp_path / 'page.png'}")
    pixels = np.asarray(Image.open(tmp_path / "page.png").convert("RGB"))
    assert (pixels[:200] == (0xEB, 0xF7, 0xF1)).all(axis=2).mean() > 0.2  # The verdict's green box.
    assert (pixels[700:] == (0x00, 0x72, 0xB2)).all(axis=2).sum() > 100  # The first figure's blue line.

    chromium(page, f"--print-to-pdf={tmp_path / 'page.pdf'}")
    assert 2 <= len(re.findall(rb"/Type /Page\b", (tmp_path / "page.pdf").read_bytes())) <= 6

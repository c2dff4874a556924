import os
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import polyhop as ph
from polyhop.diagnosis import Diagnosis, diagnose_dataset
from polyhop.report import write_report

MARKUP = "</svg><img src=x>$5^{ {{ 7 }}"
LONG = "W" * 300


class Document(HTMLParser):
    """A page's tags, links and text. What its figures show is `drawn`; `sections` has the rest by title."""

    def __init__(self, source):
        super().__init__()
        self.tags, self.text, self.drawn, self.links = [], [], [], []
        self.sections, self.tables, self.title, self.open = {"": []}, {}, "", ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]
        self.open = tag
        if tag == "tr":
            self.tables.setdefault(self.title, []).append([])

    def handle_data(self, data):
        if self.open == "style" or not (data := data.strip()):
            return
        (self.drawn if self.open == "text" else self.text).append(data)
        if self.open == "h2":
            self.title, self.sections[data] = data, []
        elif self.open in ("th", "td"):
            self.tables[self.title][-1].append(data)
        elif self.open != "text":
            self.sections[self.title].append(data)


@pytest.fixture(scope="session")
def read():
    return lambda path: Document(path.read_text(encoding="utf-8"))


@dataclass
class Report:
    data: ph.Dataset
    model: object
    result: Diagnosis
    path: Path
    page: Document


def tables(task):
    """Groups of ten linked nodes share a value and a device. Every name is awkward."""
    random, n = np.random.default_rng(0), 600
    ids, group = np.array([f"<b>{node}\x07{LONG * (node % 2)}" for node in range(n)]), np.arange(n) // 10
    own = random.normal(size=n)
    value = 2 * random.normal(size=60)[group] + own + 0.5 * random.normal(size=n)
    labels = {
        "rare": {"y": np.where(value > np.quantile(value, 0.93), MARKUP, "fine")},
        "classes": {"y": np.array([MARKUP, "a\u202eb", LONG])[np.digitize(value, [-1, 1])]},
        "number": {"y": 1e4 + 1e3 * value},
        "tags": {MARKUP: 1.0 * (value > 1), LONG: 1.0 * (own + random.normal(size=n) > 0)},
    }[task]
    nodes = pd.DataFrame({"id": ids, f"own {MARKUP}{LONG}": own, **labels})
    nodes.loc[random.random(n) < 0.25, list(labels)] = None
    ends = np.tile(np.arange(n), 2)
    links = {
        "<i>$a$": pd.DataFrame(
            {"source": ids[ends], "target": ids[ends // 10 * 10 + random.integers(10, size=2 * n)]}
        ),
        "uses": pd.DataFrame({"id": ids, "device": [f"d{each}" for each in group]}),
    }
    return ph.read(links if task == "rare" else {"<i>$a$": links["<i>$a$"]}, nodes, label=list(labels))


@pytest.fixture(scope="session")
def report(tmp_path_factory, read):
    """The report on the default model, for "rare", "classes", "number" or "tags"."""

    @cache
    def make(task):
        data, path = tables(task), tmp_path_factory.mktemp(task) / "report.html"
        model = ph.AutoPolyGNNRegressor() if task == "number" else ph.AutoPolyGNN()
        model.fit(data.features, data.labels, data.graph)
        result = diagnose_dataset(data, max_depth=1)
        write_report(path, result, model=model, title=MARKUP + LONG, notes=data.notes)
        return Report(data, model, result, path, read(path))

    return make


@pytest.fixture
def chromium(tmp_path):
    """Open a file in a headless browser that can reach no host."""
    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("install Chromium")
    quiet = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    quiet += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)

    def run(path, *options):
        command = [browser, "--headless", *quiet, f"--user-data-dir={tmp_path}", *options, path.as_uri()]
        return subprocess.run(command, capture_output=True, check=True, timeout=120)

    return run

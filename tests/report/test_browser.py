import html
import json
import re

import pytest

from polyhop.report import write_report

MEASURE = """<script>
onload = () => document.body.textContent = JSON.stringify(Array.from(frames, view => {
  const page = view.document, all = query => [...page.querySelectorAll(query)];
  const box = element => element.getBoundingClientRect();
  return {
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    spilling: all("article, .scroll").filter(each => each.scrollWidth > each.clientWidth)
      .map(each => each.closest("section").querySelector("h2").textContent),
    fetched: view.performance.getEntriesByType("resource").map(entry => entry.name),
    foreign: all("script, img, i, h3 b").length,
    scales: all("figure svg").map(svg => box(svg).width / svg.width.baseVal.value),
    pictures: all("article svg").map(svg => box(svg).height),
  };
}));
</script>"""
"""A report runs no script, so a page around it measures it, in a frame of each width."""


@pytest.mark.heavy
@pytest.mark.parametrize("task", ["rare", "classes", "number", "tags"])
def test_pages_fit_wide_and_narrow_screens_and_fetch_nothing(report, chromium, tmp_path, task):
    found, diagnosis = report(task), tmp_path / "diagnosis.html"
    write_report(diagnosis, found.result)
    cases = [(path, width) for path in (found.path, diagnosis) for width in (1280, 380)]
    frames = "".join(f'<iframe src="{path.as_uri()}" width="{width}"></iframe>' for path, width in cases)
    (around := tmp_path / "around.html").write_text(MEASURE + frames, encoding="utf-8")
    shown = chromium(around, "--allow-file-access-from-files", "--enable-logging=stderr", "--dump-dom")
    assert b"Content Security Policy" not in shown.stderr  # A request that the page's policy blocked.

    pages = json.loads(html.unescape(re.search(r"<body>(.*)</body>", shown.stdout.decode())[1]))
    for (path, width), page in zip(cases, pages, strict=True):
        assert (page["overflow"], page["fetched"], page["foreign"]) == (0, [], 0)
        assert (
            len(page["scales"]) == path.read_text(encoding="utf-8").count("<svg") - len(page["pictures"]) >= 3
        )
        assert min(page["scales"]) > 0.8  # Their text can still be read.
        assert [height > 90 for height in page["pictures"]] == [True] * 6 * (path == found.path)
        technical = {"How deep to go", "Signal and noise", "What a block model predicts"}
        assert set(page["spilling"]) <= (technical if width == 380 else set())

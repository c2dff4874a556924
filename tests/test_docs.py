import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, *languages):
    found = re.findall(r"^```([^\n]*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)
    return [(language, code) for language, code in found if language in languages]


def example_pages():
    for page in PAGES:
        if found := blocks(page, "python", "console"):
            heavy = re.search(r"torch|distributed|polyhop verify", str(found))
            yield pytest.param(page, id=page.name, marks=[pytest.mark.heavy] if heavy else [])


@pytest.mark.parametrize("page", list(example_pages()))
def test_examples_run(page, cli):
    """Python blocks run as they are; in console blocks, each line that starts with `$ polyhop`."""
    names = {"__name__": "example"}
    for language, code in blocks(page, "python", "console"):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            continue
        for command in re.findall(r"^\$ polyhop (.*)", code.replace("\\\n", ""), re.M):
            outcome = cli(*shlex.split(command, comments=True))
            assert outcome.code == 0, f"{command}: {outcome.err}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]

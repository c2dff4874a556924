"""Whether a column of text is free text, and what its words are."""

import re
from collections.abc import Sequence

FEW_VALUES = 20
PROSE_SAMPLE = 1000
UNSPACED = re.compile(r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]{2,}")
"""Thai, Lao, Burmese, Khmer, Japanese and Chinese, which put no spaces between words."""
WORD = re.compile(
    r"[\w\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0eff\u1000-\u109f\u1780-\u17d3]{2,}"
)
"""Letters, with the marks that Python does not count as letters."""


def is_free_text(distinct: int, filled: int) -> bool:
    """Whether too few of a column's values recur for a model to learn from them as categories."""
    return distinct > max(FEW_VALUES, filled / 2)


def is_prose(cells: Sequence[str]) -> bool:
    """Whether many `cells` have three words or more, which ids and names do not."""
    sample = cells[:PROSE_SAMPLE]
    return 4 * sum(len(_spaced(cell[:200]).split()) > 2 for cell in sample) > len(sample)


def words_of(text: str) -> list[str]:
    """The words of `text`, without case. In a script without spaces, each pair of characters is one.

    Examples
    --------
    >>> words_of("Tea, in 東京都!")
    ['tea', 'in', '東京', '京都']
    """
    return WORD.findall(_spaced(text).casefold())


def _spaced(text: str) -> str:
    if text.isascii():
        return text
    return UNSPACED.sub(lambda run: f" {' '.join(map(str.__add__, run[0], run[0][1:]))} ", text)

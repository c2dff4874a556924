"""Take the plain numbers out of a wide text table. ``benchmarks/reading.py`` measures this against Arrow."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import accumulate

import numpy as np

from polyhop.kernels.jit import jit
from polyhop.kernels.threads import run_tasks
from polyhop.types import Array

MAX_POWER = 99
_EXACT = [Fraction(10) ** power for power in range(-MAX_POWER, MAX_POWER + 1)]
POWERS = np.array([(float(own), float(own - Fraction(float(own)))) for own in _EXACT])
"""Each power of ten as the sum of two floats."""
FULL = np.uint64(10**18)
"""Digits to which one more might not be added in 64 bits."""
LF, CR, QUOTE, PLUS, MINUS, POINT, ZERO, E = b'\n\r"+-.0e'


def split_numbers(
    blocks: list[Array], separator: str, width: int, columns: Sequence[int]
) -> tuple[Array, list[Array]] | None:
    """The numbers in `columns`, and the `blocks` of lines without them. None unless all are plain."""
    slots = np.full(width, -1)
    slots[columns] = range(len(columns))
    blocks[-1] = blocks[-1] if blocks[-1][-1] == LF else np.append(blocks[-1], np.uint8(LF))
    starts = [0, *accumulate(run_tasks(lambda block: int(np.count_nonzero(block == LF)), blocks))]
    matrix = np.empty((len(columns), starts[-1]))

    def split(at: int) -> tuple[int, Array]:
        rest = np.empty_like(blocks[at])
        stop, size = _split(blocks[at], ord(separator), slots, matrix, starts[at], rest)
        return stop, rest[:size].copy()

    stops, rests = zip(*run_tasks(split, range(len(blocks))), strict=True)
    if min(stops) < 0:
        return None
    rows = np.concatenate(list(map(np.arange, starts, stops)))  # Blank lines leave gaps.
    return matrix[:, : len(rows)] if rows[-1] < len(rows) else matrix.take(rows, axis=1), list(rests)


@jit
def _scaled(digits: np.uint64, power: int) -> float:
    """``digits * 10**power`` in twice the precision, by Dekker's product, so that it is rounded once."""
    a, high, low = np.float64(digits), POWERS[MAX_POWER + power, 0], POWERS[MAX_POWER + power, 1]
    a1, b1 = a * 134217729 - (a * 134217729 - a), high * 134217729 - (high * 134217729 - high)
    error = a1 * b1 - a * high + a1 * (high - b1) + (a - a1) * b1 + (a - a1) * (high - b1)
    return float(a * high + (error + a * low + np.int64(digits - np.uint64(a)) * high))


@jit
def _is_digit(byte: int) -> bool:
    return 0 <= byte - ZERO < 10


@jit
def _split(data: Array, mark: int, slots: Array, out: Array, row: int, rest: Array) -> tuple[int, int]:
    """Fill `out` from `row` on, and `rest` with other cells. Return the next row, or -1, and their size."""
    at = size = 0
    while at < len(data):
        if data[at] == LF or data[at] == CR:
            at += 1
            continue
        for column in range(len(slots)):
            byte, quoted, last = data[at], False, column == len(slots) - 1
            if slots[column] < 0:
                while byte != LF and byte != CR and (quoted or byte != mark):
                    rest[size], quoted = byte, quoted != (byte == QUOTE)
                    at, size, byte = at + 1, size + 1, data[at + 1]
                rest[size], size = mark, size + 1
            elif byte == mark or byte == LF or byte == CR:  # noqa: SIM109
                out[slots[column], row] = np.nan
            else:
                start = at = at + (byte == MINUS)
                digits, point, exponent = np.uint64(0), 0, 0
                while (_is_digit(data[at]) and digits < FULL) or (data[at] == POINT and not point):
                    if data[at] == POINT:
                        point = at + 1
                    else:
                        digits = digits * np.uint64(10) + np.uint64(data[at] - ZERO)
                    at += 1
                power, plain = point - at if point else 0, at - start > (point > 0)
                if data[at] | 32 == E:
                    sign = data[at + 1]
                    first = at = at + 1 + (sign == MINUS or sign == PLUS)  # noqa: SIM109
                    while _is_digit(data[at]) and exponent < 1000:
                        exponent, at = 10 * exponent + data[at] - ZERO, at + 1
                    power, plain = power + (-exponent if sign == MINUS else exponent), plain and at > first
                padded = data[start] == ZERO and _is_digit(data[start + 1])
                if padded or not plain or abs(power) > MAX_POWER:
                    return -1, 0
                value = _scaled(digits, power) if power else np.float64(digits)
                out[slots[column], row] = value * (1 - 2 * (byte == MINUS))
            at += last and data[at] == CR
            if data[at] != (LF if last else mark):
                return -1, 0
            at += 1
        rest[size - 1], row = LF, row + 1
    return row, size

"""A bound on the resident size of this process."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real
from pathlib import Path

from polyhop.errors import InputError

SMALL = 32 << 20
"""Bytes that any machine has to spare, so that nobody asks."""
SLACK = 10 << 20
"""Kept back for thread stacks, small objects and the allocator."""
FREE_SHARE = 0.8
"""The share of the free memory that is used where no limit is given."""
CGROUP = Path("/sys/fs/cgroup")


class OverBudgetError(InputError):
    """A job needs more memory than it may use."""


@dataclass(frozen=True)
class Budget:
    """What this process may still allocate.

    Examples
    --------
    >>> Budget.of("1.5GB"), Budget.of("2 GiB")
    (Budget(limit=1500000000), Budget(limit=2147483648))
    """

    limit: int | None = None
    """Bytes for the whole process, or None for a share of the memory that is free."""

    @classmethod
    def of(cls, memory: float | str | None) -> "Budget":
        """The budget that a user gave, as bytes or as text with a unit."""
        if memory is None:
            return cls()
        size = math.nan
        if isinstance(memory, Real) and not isinstance(memory, bool):
            size = float(memory)
        elif match := re.fullmatch(r"(\d+\.?\d*|\.\d+) *(?:([kmgt])(i?))?b?", str(memory).strip().lower()):
            size = float(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " ")
        if not 1 <= size < math.inf:
            raise InputError(f"memory must be a size such as 800MB or 4GiB, or bytes; got {memory!r}.")
        return cls(int(size))

    def room(self) -> int:
        """The bytes that are left now. Negative if the limit is passed already."""
        if self.limit is None:
            return int(FREE_SHARE * free_memory())
        return self.limit - resident() - SLACK

    def fits(self, size: int) -> bool:
        """Whether `size` more bytes stay within the budget."""
        return (self.limit is None and size <= SMALL) or size <= self.room()

    def require(self, size: int, what: str, advice: str = "", later: int = 0) -> None:
        """Refuse `what` if its `size` more bytes do not fit, asking also for what may be needed `later`."""
        if self.fits(size):
            return
        used = resident()
        allowed = self.limit or used + self.room()
        source = "the limit is" if self.limit else "this machine can spare"
        # More than the slack, so that the size named is enough in another run, whose start differs a little.
        needed = used + size + later + 3 * SLACK
        raise OverBudgetError(
            f"{what} needs {show_size(needed)} of memory, counting the {show_size(used)} that the process "
            f"holds already, but {source} {show_size(allowed)}. Allow more with memory= (--memory){advice}."
        )


def show_size(size: float) -> str:
    """A size as `Budget.of` reads it, rounded up.

    >>> show_size(399_100_000), show_size(1_234_000_000)
    ('400MB', '1.24GB')
    """
    return f"{math.ceil(size / 1e6)}MB" if size <= 999e6 else f"{math.ceil(size / 1e7) / 100:g}GB"


def resident() -> int:
    """The bytes of this process that are in memory."""
    import psutil

    return psutil.Process().memory_info().rss


def free_memory() -> int:
    """The bytes that the machine, and the control groups of a container or batch job, can still give."""
    import psutil

    free = psutil.virtual_memory().available
    with suppress(OSError):
        own = Path(Path("/proc/self/cgroup").read_text().rpartition("::/")[2].strip())
        for group in own, *own.parents:
            with suppress(OSError, ValueError):  # A group without a limit has no file, or the word "max".
                limit = int((CGROUP / group / "memory.max").read_text())
                used = int((CGROUP / group / "memory.stat").read_text().split()[1])  # "anon" comes first.
                free = min(free, limit - used)
    return free

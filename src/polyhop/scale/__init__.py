"""Work past memory and past one machine: a budget, matrices in files, blocks of columns, and a cluster.

Nothing here knows what is computed. `polyhop.propagation.Engine` brings that.
"""

from polyhop.scale.budget import Budget
from polyhop.scale.sources import Source
from polyhop.scale.streaming import scan, take

__all__ = ["Budget", "Source", "scan", "take"]

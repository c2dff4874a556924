"""polyhop inside other libraries. None of them is imported until it is used."""

from polyhop.integrations.hop_features import HopFeatures
from polyhop.integrations.on_graph import OnGraph
from polyhop.integrations.sign import SIGN

__all__ = ["SIGN", "HopFeatures", "OnGraph"]

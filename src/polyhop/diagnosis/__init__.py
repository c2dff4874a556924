"""Does the graph help, how deep to go, and why."""

from polyhop.diagnosis.interface import diagnose, diagnose_dataset, snr
from polyhop.diagnosis.result import Diagnosis

__all__ = ["Diagnosis", "diagnose", "diagnose_dataset", "snr"]

"""The theorems, checked by simulation."""

from polyhop.theory.verification.run import Verification, verify

__all__ = ["Verification", "verify"]

"""Figures and the HTML report."""

from polyhop.report.diagnosis import write_prediction_report, write_report

__all__ = ["write_prediction_report", "write_report"]

"""Figures and the HTML report."""

from polyhop.report.contents import write_prediction_report, write_report

__all__ = ["write_prediction_report", "write_report"]

"""Tables and plots from a sweep's ledger. Neither Ray nor MLflow is needed, so a report works at any time."""

from wdc.report.write import write_report

__all__ = ["write_report"]

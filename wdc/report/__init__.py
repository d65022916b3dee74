"""Tables and plots from stored results. Ray is not needed, and MLflow only to fetch a run by its id."""

from wdc.report.write import write_comparison, write_report

__all__ = ["write_comparison", "write_report"]

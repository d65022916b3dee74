"""The only code that knows MLflow. Importing this package does not import MLflow."""

from wdc.tracking.fetch import fetch_model, fetch_record, fetch_results, fetch_settings
from wdc.tracking.recorder import Recorder
from wdc.tracking.redact import redact

__all__ = ["Recorder", "fetch_model", "fetch_record", "fetch_results", "fetch_settings", "redact"]

"""Write a report's folder."""

from pathlib import Path

from wdc.errors import UserError
from wdc.files import write_atomically
from wdc.report import exports
from wdc.report.cells import read_cells
from wdc.report.page import render_page
from wdc.report.tables import result_tables
from wdc.sweep import SweepRecord
from wdc.sweep.record.ledger import sweep_folder
from wdc.tracking.redact import redact, redact_message


def write_report(sweep: SweepRecord, out: Path | None = None) -> Path:
    """Write the page and the files beside it, and return the page's path."""
    folder = (out or sweep_folder(sweep.name) / "report").expanduser().resolve()
    sweep = _without_credentials(sweep)
    cells = read_cells(sweep)
    tables = result_tables(sweep, cells)
    trials = exports.trial_frame(sweep, cells)
    files = {
        "trials.parquet": trials.to_parquet(index=False),
        "trials.csv": exports.to_csv(trials).encode(),
        "table.md": "\n".join(map(exports.to_markdown, tables)).encode(),
        "table.tex": "\n".join(map(exports.to_latex, tables)).encode(),
        **{cell.settings_file: exports.to_toml(cell.best.trial).encode() for cell in cells if cell.best},
        "index.html": render_page(sweep, cells, tables).encode(),
    }
    try:
        for name, content in files.items():
            write_atomically(folder / name, content)
    except OSError as error:
        raise UserError(f"Cannot write the report to {folder}: {error.strerror}.") from error
    return folder / "index.html"


def _without_credentials(sweep: SweepRecord) -> SweepRecord:
    """A report is made to be passed on."""

    def clean(values: dict[str, object]) -> dict[str, object]:
        return {
            name: redact(value) if isinstance(value, str) and "://" in value else value
            for name, value in values.items()
        }

    trials = [
        trial.model_copy(
            update={
                "settings": clean(trial.settings),
                "params": clean(trial.params),
                "choices": clean(trial.choices),
                "error": trial.error and redact_message(trial.error),
            }
        )
        for trial in sweep.trials
    ]
    return sweep.model_copy(update={"trials": trials, "error": sweep.error and redact_message(sweep.error)})

"""Write a report's folder."""

import hashlib
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from wdc.files import home
from wdc.report import exports
from wdc.report.contents import read_contents
from wdc.report.folder import PAGE, write_files
from wdc.report.latex import to_latex
from wdc.report.page import render_page
from wdc.report.sources import Source, open_sources, sweep_source
from wdc.sweep import SweepRecord


def write_report(sweep: SweepRecord, out: Path | None = None) -> Path:
    """Write a sweep's page and the files beside it, and return the page's path."""
    return _write([sweep_source(sweep)], out)


def write_comparison(names: Sequence[str], out: Path | None = None) -> Path:
    """The same for sweeps and single models side by side, each given by its name, folder or MLflow run id."""
    with tempfile.TemporaryDirectory(prefix="wdc-") as scratch:
        return _write(open_sources(names, Path(scratch)), out)


def _write(sources: Sequence[Source], out: Path | None) -> Path:
    folder = (out or _default_folder(sources)).expanduser().resolve()
    contents = read_contents(sources)
    trials = exports.trial_frame(sources, contents.cells)
    files = {
        "trials.parquet": trials.to_parquet(index=False),
        "trials.csv": exports.to_csv(trials).encode(),
        "matrix.csv": exports.to_csv(exports.matrix_frame(contents.conditions)).encode(),
        "comparisons.csv": exports.to_csv(exports.comparison_frame(contents.comparisons.made)).encode(),
        "table.md": "\n".join(map(exports.to_markdown, contents.tables)).encode(),
        "table.tex": "\n".join(map(to_latex, contents.tables)).encode(),
        **{
            cell.settings_file: exports.to_toml(cell.runs[0].trial).encode()
            for cell in contents.cells
            if cell.replayable
        },
        PAGE: render_page(contents).encode(),
    }
    write_files(folder, files)
    return folder / PAGE


def _default_folder(sources: Sequence[Source]) -> Path:
    if len(sources) == 1 and not sources[0].single:
        return sources[0].folder / "report"
    name = re.sub(r"[^A-Za-z0-9_]+", "-", " vs ".join(source.name for source in sources))[:80].strip("-")
    digest = hashlib.sha256(" ".join(source.sweep.key for source in sources).encode()).hexdigest()[:6]
    return home() / "reports" / f"{name or 'report'}-{digest}"

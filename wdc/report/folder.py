"""Put a report's files in a folder, without touching anyone else's.

Each of a report's files is known by how it begins, which is the same in every release.
"""

import re
from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from wdc.errors import UserError
from wdc.files import write_atomically

PAGE = "index.html"
_OPENINGS = {
    PAGE: r"\s*<!doctype html>\s*<html lang=\"en\">\s*<head>\s*(<meta [^>]*>\s*)+<title>.* · wdc report</title>",
    "table.md": r"\*\*Test accuracy \(%\)\*\*",
    "table.tex": r"(\\expandafter\\providecommand.*\s*)*"
    r"\\begin\{table\}\s*\\centering\s*\\caption\{Test accuracy \(\\%\)\. ",
    "trials.csv": "number,cell,state,best,pareto,",
    "trials.parquet": "number,cell,state,best,pareto,",
    "matrix.csv": "source,cell,trained,tested,",
    "comparisons.csv": "tested,first,second,difference,",
    "best": r"# The settings of trial \d+\. Run them with: wdc train ",
}
_LISTED = re.compile(r"wdc train (best/[A-Za-z0-9][A-Za-z0-9._-]*\.toml)<")


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write the files, and remove the settings files which the page that is replaced had and this one has not."""
    try:
        for name in sorted(files, key=lambda name: name != PAGE):
            _check_free(folder, name)
        page = folder / PAGE
        earlier = _LISTED.findall(page.read_text(encoding="utf-8", errors="replace")) if page.exists() else []
        for name in set(earlier) - files.keys():
            if _is_a_reports(folder, name):
                (folder / name).unlink()
        for name, content in files.items():
            write_atomically(folder / name, content)
    except OSError as error:
        raise UserError(f"Cannot write the report to {folder}: {error.strerror}.") from error


def _check_free(folder: Path, name: str) -> None:
    path = folder / name
    if path.parent != folder and (path.parent.is_symlink() or path.parent.is_file()):
        path = path.parent
    elif not (path.exists() or path.is_symlink()) or _is_a_reports(folder, name):
        return
    raise UserError(f"{path} is not part of a wdc report, and would be overwritten. Choose another --out.")


def _is_a_reports(folder: Path, name: str) -> bool:
    path = folder / name
    if path.is_symlink() or not path.is_file():
        return False
    if path.suffix == ".parquet":
        try:
            opening = ",".join(pq.read_schema(path).names)
        except pa.ArrowException:
            return False
    else:
        with path.open(encoding="utf-8", errors="replace") as file:
            opening = file.read(65536)
    return bool(re.match(_OPENINGS[name.partition("/")[0]], opening))

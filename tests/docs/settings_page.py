"""Make docs/settings.md from the settings themselves: `python -m tests.docs.settings_page`."""

import json
from itertools import groupby
from pathlib import Path

from wdc.roles import role_of
from wdc.settings import choices_of
from wdc.sweep.study.options import SweepConfig

PAGE = Path(__file__).parents[2] / "docs/settings.md"
OPENING = """# Settings

Give them as `key=value`, in a TOML file, or in Python as a dictionary. A setting whose default is `auto` is left unset
or chosen to suit the data, and runs record what was chosen. `search.*` and `cluster.*` belong to [sweeps](sweeps.md).

| environment | |
|---|---|
| `WDC_HOME` | Holds `mlflow.db`, artifacts, sweeps, runs and the data cache. By default `~/wdc_results`. |
| `MLFLOW_TRACKING_URI`, `RAY_ADDRESS` | An MLflow store and a Ray cluster to use in place of local ones. |
"""
SIGNS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}


def row(name, field):
    default = "auto" if field.default is None else json.dumps(field.default).strip('"')
    limits = [
        f"{sign} {getattr(rule, key):,}" for rule in field.metadata for key, sign in SIGNS.items() if hasattr(rule, key)
    ]
    allowed = ", ".join(limits or [f"`{choice}`" for choice in choices_of(field.annotation)])
    return f"| `{name}` | `{default}` | {allowed} | {role_of(field).name} | {field.description} |"


def roles():
    lines = [
        "## Roles",
        "",
        "A setting's role decides what may be done with it. Any setting of a trial can be an axis.",
        "",
    ]
    lines += [
        "| role | can be searched | on resume | may change in `evaluate` | in a report |",
        "|---|---|---|---|---|",
    ]
    for role in dict.fromkeys(map(role_of, SweepConfig.fields().values())):
        cells = [
            role.name,
            role.search,
            role.resume,
            "yes" if role.evaluate else "no",
            "column" if role.column else "row",
        ]
        lines.append(f"| {' | '.join(cells)} |")
    return [*lines, ""]


def render():
    lines = [OPENING, *roles()]
    for group, fields in groupby(SweepConfig.fields().items(), lambda item: item[0].partition(".")[0]):
        lines += [f"## {group}", "", "| setting | default | values | role | meaning |", "|---|---|---|---|---|"]
        lines += [*(row(*field) for field in fields), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(render())

"""How MLflow's UI first shows an experiment: its trials, best first, with their results as columns."""

import json
from typing import TYPE_CHECKING
from urllib.parse import quote, urlencode

from wdc.tracking.content import BEST_TAG, SWEEP_TAG

if TYPE_CHECKING:
    from mlflow import MlflowClient

_METRICS = (
    "val/accuracy",
    "test/accuracy",
    "robust/mean",
    "val/delta_k",
    "bound/radius",
    "bound/mean_radius",
    "val/robust_accuracy",
)
_COLUMN_WIDTHS = {"tags.`wdc.cell`": 200, f"tags.`{BEST_TAG}`": 80} | {f"metrics.`{name}`": 115 for name in _METRICS}
# The UI keeps its preferences in the browser. Each is set once, so that the user's own choices last.
_SCRIPT = """<script>
localStorage["mlflow.workflowType_v1"] ??= '"machine_learning"';
localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] = "true";
for (const [id, made] of Object.entries(%s)) {
  if (localStorage[`wdc.view.${id}`] == made) continue;
  localStorage[`wdc.view.${id}`] = made;
  localStorage[`MLflowLocalStorage-1.1-ExperimentPage-["${id}"]-ReactComponentState`] = JSON.stringify(%s);
}
</script>"""


def first_page(client: "MlflowClient") -> str:
    """The path of the newest experiment's trials, ordered by its first objective."""
    if not (found := client.search_experiments(max_results=1, order_by=["creation_time DESC"])):
        return ""
    newest = found[0]
    parents = client.search_runs([newest.experiment_id], f"tags.`{SWEEP_TAG}` LIKE '%'", max_results=1)
    objectives = parents[0].data.params.get("sweep.objectives", "") if parents else ""
    direction, _, name = objectives.partition(",")[0].partition(" ")
    order = _order(name, direction) if "/" in name else _order()
    return f"/#/experiments/{newest.experiment_id}/runs?{urlencode(order, safe='/', quote_via=quote)}"


def preferences(client: "MlflowClient") -> bytes:
    """A script that chooses the pages for training runs, and each experiment's columns and order."""
    made = {experiment.experiment_id: experiment.creation_time for experiment in client.search_experiments()}
    view = {
        "selectedColumns": list(_COLUMN_WIDTHS),
        "columnOrder": ["attributes.`Run Name`", *_COLUMN_WIDTHS, "runDateAndNestInfo", "duration"],
        "columnWidths": _COLUMN_WIDTHS,
        "orderByKey": _order()["orderByKey"],
    }
    return (_SCRIPT % (json.dumps(made), json.dumps(view))).encode()


def _order(metric: str = "val/accuracy", direction: str = "maximize") -> dict[str, str]:
    """Ordered by a metric, the UI lists the trials, where it would otherwise fold them into their parent's row."""
    return {"orderByKey": f"metrics.`{metric}`", "orderByAsc": json.dumps(direction == "minimize")}

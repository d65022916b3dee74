"""The figures that Park, Shu and Kwon (NeurIPS 2020) print in Tables 1 and 2 of their supplement."""

from collections.abc import Mapping
from typing import Any

from wdc.report.columns import changed_data, changed_perturbation, data_name

_PRESETS = {"cifar10": ("shuffle", "affine", "crop24", "crop16"), "modelnet10": ("jitter1", "jitter2", "jitter3")}
_ROWS: dict[str, dict[str, tuple[str, ...]]] = {
    "cifar10": {
        "DeepWDC": ("95.9", "93.0", "92.7", "87.7"),
        "DenseNet121": ("86.6", "75.9", "78.9", "74.8"),
        "norm/l1": ("0.123", "0.371", "0.202", "0.219"),
        "norm/l2": ("0.003", "0.009", "0.005", "0.005"),
        "norm/linf": ("1.0", "2.20", "0.076", "0.074"),
        "norm/mean_shift": ("0", "0.214", "0.009", "0.013"),
    },
    "modelnet10": {"DeepWDC": ("94.8", "85.3", "71.9"), "DGCNN": ("83.6", "68.0", "54.8")},
}

NOTE = (
    "Rows marked (paper) are the figures printed by Park, Shu and Kwon (2020), not measured here. Their training "
    "budget is unknown, and the paper leaves parts of the perturbations and the cloud data set unstated, so "
    "comparisons are indicative."
)


def paper_figures(settings: Mapping[str, Any]) -> dict[str, str]:
    """The paper's column for these settings, by row. It is empty unless the data and the task are the paper's."""
    data, preset = data_name(settings.get("data.source")), settings.get("perturb.preset")
    altered = changed_data(settings) or changed_perturbation(settings)
    if preset not in _PRESETS.get(data, ()) or settings.get("perturb.severity") != 1 or altered:
        return {}
    return {row: figures[_PRESETS[data].index(preset)] for row, figures in _ROWS[data].items()}

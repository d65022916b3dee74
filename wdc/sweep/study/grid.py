"""The main study, which `wdc sweep` runs when it is given no file."""

from wdc.sweep.study.declaration import Sweep
from wdc.sweep.study.space import Choice, Range

_DEEPWDC = {"model.kind": "deepwdc"}

PERTURBATION_GRID = Sweep(
    "perturbation_grid",
    settings={"train.epochs": 6},
    grid={
        # Only the presets that suit the data are run: the first three on images, the others on clouds.
        "perturb.preset": ["shuffle", "affine", "crop24", "jitter1", "jitter2", "jitter3"],
        "perturb.severity": [0.5, 1.0],
    },
    search={
        "model.feature_dim": Choice([16, 32, 64], when=_DEEPWDC),
        "critic.width": Choice([16, 64, 256], when=_DEEPWDC),
        "critic.weight": Range(0.01, 0.3, log=True, when=_DEEPWDC),
        "target.family": Choice(["axis", "orthogonal", "random", "wishart"], when=_DEEPWDC),
        "target.rank": Range(1, 6, when=_DEEPWDC),
        "target.scale": Range(0.5, 2.0, log=True, when=_DEEPWDC),
    },
    trials=3,
)

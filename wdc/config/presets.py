"""The names of the perturbations, and the facts of the two benchmarks that most of them come from."""

from wdc.config.data import Modality
from wdc.settings import nearest

PAPER: dict[Modality, tuple[str, ...]] = {
    "image": ("rotate", "shuffle", "affine", "crop24", "crop16"),
    "cloud": ("rotate", "jitter1", "jitter2", "jitter3"),
}
COMMON: dict[Modality, tuple[str, ...]] = {
    "image": (
        *("gaussian_noise", "shot_noise", "impulse_noise"),
        *("defocus_blur", "glass_blur", "motion_blur", "zoom_blur"),
        *("snow", "frost", "fog", "brightness"),
        *("contrast", "elastic_transform", "pixelate", "jpeg_compression"),
    ),
    "cloud": ("stretch", "jitter", "tilt", "drop_global", "drop_local", "add_global", "add_local"),
}
"""The test corruptions of CIFAR-10-C and of ModelNet-C."""
VALIDATION: dict[Modality, tuple[str, ...]] = {
    "image": ("speckle_noise", "gaussian_blur", "spatter", "saturate"),
    "cloud": ("fade", "ghost", "range_noise", "taper"),
}
NAMES = {modality: PAPER[modality] + COMMON[modality] + VALIDATION[modality] for modality in PAPER}

LEVELS = (0.2, 0.4, 0.6, 0.8, 1.0)
"""The severities of a benchmark's five levels."""
DGCNN_ACCURACY = dict(zip(COMMON["cloud"], (0.906, 0.684, 0.785, 0.752, 0.793, 0.705, 0.725), strict=True))
"""DGCNN's published mean over the levels. ModelNet-C's mCE divides each error by DGCNN's."""
STAND_INS = {"frost": "It uses a generated texture in place of the benchmark's photographs."}
"""Generated corruptions that must be marked wherever their results are shown, and why."""
MOST_SEVERITY = 10


def links(chain: str) -> list[str]:
    """The presets of a chain such as `fog+pixelate`, in order."""
    return [name for name in chain.split("+") if name != "none"]


def check_spelling(chain: str, others: tuple[str, ...] = ()) -> str:
    """Refuse a chain with an unknown preset. `others` are further words that may have been meant."""
    known = dict.fromkeys(("none", *NAMES["image"], *NAMES["cloud"]))
    for name in chain.split("+"):
        if name in others and name not in known:
            raise ValueError(f"the suite {name} cannot be part of a chain")
        if name not in known:
            choices = dict.fromkeys((*others, *known))
            raise ValueError(
                f"there is no {'suite or ' if others else ''}preset {name!r}. Did you mean {nearest(name, choices)}? "
                f"The choices are {', '.join(choices)}"
            )
    return chain

"""The settings that say how inputs are perturbed."""

from typing import Annotated

from pydantic import AfterValidator, PlainSerializer, PlainValidator

from wdc.config.presets import MOST_SEVERITY, check_spelling
from wdc.plugin import Plugin
from wdc.roles import TESTED, TRAINED, USE, Formerly, Marks, setting
from wdc.settings import Settings

Preset = Annotated[str, AfterValidator(check_spelling)]
Function = Annotated[Plugin, PlainValidator(Plugin.of), PlainSerializer(repr)]
_OF_THE_PRESET = Marks(belongs_to="perturb.preset")


class PerturbConfig(Settings):
    preset: Preset = setting(TESTED, "none", "A preset or a corruption, or a chain such as `fog+pixelate`.")
    severity: float = setting(TESTED, 1.0, "0 is the identity and 1 is the preset.", ge=0, le=MOST_SEVERITY)
    train_severity: float | None = setting(
        TRAINED, None, "Severity in training, if it differs.", ge=0, le=MOST_SEVERITY
    )
    train_milder: float = setting(
        TRAINED, 0.2, "Share of training inputs that are drawn at a milder severity.", Formerly(0.0), ge=0, le=1
    )
    views: int = setting(USE, 1, "Independent perturbed observations of each input.", ge=1, le=64)
    train_views: int | None = setting(TRAINED, None, "Views in training, if they differ.", ge=1, le=64)
    function: Function | None = setting(TESTED, None, "Your own perturbation, as `file.py:name`.", _OF_THE_PRESET)
    angle: float | None = setting(TESTED, None, "Largest rotation, in degrees.", _OF_THE_PRESET, ge=0, le=180)
    scale_min: float | None = setting(TESTED, None, "Smallest random scale factor.", _OF_THE_PRESET, ge=0, le=1e6)
    scale_max: float | None = setting(TESTED, None, "Largest random scale factor.", _OF_THE_PRESET, gt=0, le=1e6)
    cell: int | None = setting(
        TESTED, None, "Images: side of the cells whose pixels are shuffled.", _OF_THE_PRESET, ge=1, le=64
    )
    shear: float | None = setting(TESTED, None, "Images: largest shear, in degrees.", _OF_THE_PRESET, ge=0, le=80)
    crop: float | None = setting(
        TESTED, None, "Images: share of each side that the crop keeps.", _OF_THE_PRESET, gt=0, le=1
    )
    fill_noise: float | None = setting(
        TESTED, None, "Images: deviation of the uncovered area's noise.", _OF_THE_PRESET, ge=0, le=100
    )
    keep: float | None = setting(TESTED, None, "Clouds: share of the points that is kept.", _OF_THE_PRESET, gt=0, le=1)
    jitter: float | None = setting(
        TESTED, None, "Clouds: the paper's ε; the deviation is 0.25·ε.", _OF_THE_PRESET, ge=0, le=100
    )

"""A trial's settings once every automatic value is chosen."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from wdc.config.model import Family, LossConfig, ModelConfig, Stem, TargetConfig
from wdc.config.perturb import PerturbConfig
from wdc.config.train import OptimizerName, Precision, TrainConfig
from wdc.config.trial import Config
from wdc.settings import flatten


class _Perturb(PerturbConfig):
    train_severity: float
    train_views: int


class _Model(ModelConfig):
    width: int = 0
    stride: int = 1
    depth: int = 0
    stem: Stem = "plain"
    feature_dim: int = 0
    symmetric: bool = False


class _Target(TargetConfig):
    family: Family = "axis"
    rank: int = 0
    floor: float = 0.0


class _Loss(LossConfig):
    radius: float = 0.0
    smoothing: float = 0.0


class _Train(TrainConfig):
    batch_size: int
    optimizer: OptimizerName
    lr: float
    weight_decay: float
    other_lr: float
    # Format 1 records may leave these open, and a stored model needs none of them.
    precision: Precision = "float32"
    device: Literal["cpu", "cuda"] = "cpu"
    threads: int = 1


class Resolved(Config):
    """Settings that leave nothing to be chosen. A size that the model does not have is 0, and is not recorded."""

    perturb: _Perturb
    model: _Model = _Model()
    target: _Target = _Target()
    loss: _Loss = _Loss()
    train: _Train

    @classmethod
    def of(cls, *layers: Mapping[str, Any]) -> Self:
        """From dotted settings whose automatic values are filled in. A record's `params` are such."""
        valid = Config.build(*layers).values()
        return cls.build({name: value for name, value in valid.items() if value is not None})

    def flat(self) -> dict[str, Any]:
        return dict.fromkeys(Config.fields()) | flatten(self.model_dump(mode="json", exclude_unset=True))

    def updated(self, *layers: Mapping[str, Any]) -> Self:
        values = self.values()
        return self.of({name: values[name] for name in self.given()}, *layers)

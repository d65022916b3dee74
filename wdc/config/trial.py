"""All the settings of one trial."""

from typing import Self

from pydantic import model_validator

from wdc.config.data import DataConfig
from wdc.config.model import CriticConfig, LossConfig, ModelConfig, TargetConfig, max_rank
from wdc.config.perturb import PerturbConfig
from wdc.config.test import TestConfig
from wdc.config.train import BoundsConfig, TrackingConfig, TrainConfig
from wdc.settings import Settings


class Config(Settings):
    """The settings of one trial. `Config.build({"train.epochs": 5})` takes dotted names."""

    data: DataConfig = DataConfig()
    perturb: PerturbConfig = PerturbConfig()
    model: ModelConfig = ModelConfig()
    target: TargetConfig = TargetConfig()
    critic: CriticConfig = CriticConfig()
    loss: LossConfig = LossConfig()
    train: TrainConfig = TrainConfig()
    test: TestConfig = TestConfig()
    bounds: BoundsConfig = BoundsConfig()
    tracking: TrackingConfig = TrackingConfig()

    @model_validator(mode="after")
    def _rank_fits(self) -> Self:
        rank, dim, family = self.target.rank, self.model.feature_dim, self.target.family
        if rank and dim and rank > (most := max_rank(family or "wishart", dim, classes=1)):
            raise ValueError(
                f"target.rank={rank} is too high for model.feature_dim={dim}; the nearest valid value is {most}"
            )
        return self

"""A setting that says what is trained must change what is trained. Otherwise a search over it would compare noise."""

import pytest
import torch

from tests.training.toy import QUICK, random_data, trained
from wdc.config import Config
from wdc.roles import SEED, TRAINED, role_of

BASE = QUICK | {
    "perturb.preset": "crop24",
    "train.max_batches": 3,
    "model.width": 8,
    "model.depth": 1,
    "model.feature_dim": 12,
    "target.rank": 2,
    "bounds.inputs": 8,
}
DATA = random_data((3, 16, 16), count=62)
CONTROL = {"model.kind": "softmax"}
SETTINGS = {name for name, field in Config.fields().items() if role_of(field) in (TRAINED, SEED)}
TESTED_ELSEWHERE = {"data.train_fraction", "model.pretrained", "model.symmetric"}  # need files, or change no weight
OWN = {"model.encoder": lambda shape: torch.nn.Conv2d(3, 4, 4, 4)}

# For each setting: another value, and the settings under which it applies.
CHANGES = {
    "perturb.train_severity": (0.5, {}),
    "perturb.train_milder": (0.9, {}),
    "perturb.train_views": (2, {}),
    "model.kind": ("softmax", {}),
    "model.encoder": ("pointwise", {}),
    "model.freeze": (True, OWN),
    "model.input_size": (24, OWN),
    "model.feature_dim": (16, {}),
    "model.width": (12, {}),
    "model.depth": (2, {}),
    "model.stem": ("plain", {}),
    "model.stride": (1, {"model.stem": "plain", "model.stride": 2}),
    "model.pooling": ("max", CONTROL),
    "target.family": ("wishart", {}),
    "target.rank": (1, {}),
    "target.scale": (3, {}),
    "target.floor": (0.5, {}),
    "critic.width": (8, {}),
    "critic.weight": (5, {}),
    "critic.points": (2, {}),
    "critic.lr": (0.5, {}),
    "loss.temperature": (1, {}),
    "loss.attraction": (5, {}),
    "loss.smoothing": (0.3, {}),
    "loss.radius": (5, {}),
    "train.other_lr": (0.1, {}),
    "train.epochs": (2, {}),
    "train.seconds": (1e-6, {}),
    "train.batch_size": (4, {}),
    "train.optimizer": ("adamw", {"train.lr": 0.01}),
    "train.lr": (0.1, {}),
    "train.weight_decay": (5, {}),
    "train.augment": (False, {}),
    "train.mirror": (True, {}),
    "train.balance": (1, {}),
    "train.precision": ("bfloat16", {}),
    "train.seed": (1, {}),
}


def weights(*layers):
    return torch.cat([each.flatten() for each in trained(BASE, *layers, data=DATA).model.parameters()])


def test_equal_settings_train_equal_weights():
    assert torch.equal(weights(), weights())


@pytest.mark.parametrize("name", sorted(SETTINGS - TESTED_ELSEWHERE))
def test_a_setting_changes_the_weights(name):
    value, context = CHANGES[name]
    assert not torch.equal(weights(context), weights(context, {name: value}))

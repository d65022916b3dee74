"""Score a classifier that was trained elsewhere, under the same suites and draws as wdc's own."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from wdc.config import Config
from wdc.data import load_data, load_test_data
from wdc.data.datasets.benchmarks import located
from wdc.data.examples import class_name
from wdc.data.types import Data
from wdc.errors import UserError
from wdc.models import Classifier
from wdc.records import TrialRecord
from wdc.roles import marks_of, role_of
from wdc.training.feed import as_float
from wdc.training.machine import prepare_device
from wdc.training.scoring import score_model

_FARTHEST = 3


class _Logits(nn.Module):
    """The module's logits, in the order of the data's classes."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module
        self.order: list[int] | slice = slice(None)

    def forward(self, inputs: Tensor) -> Tensor:
        inputs = inputs.contiguous() if inputs.ndim == 4 else _within_reach(inputs)
        weights = next((each for each in self.module.parameters() if each.is_floating_point()), inputs)
        try:
            output = self.module(inputs.to(weights.dtype))
        except Exception as error:
            raise _refusal(inputs, f"raised {type(error).__name__}: {str(error)[:500]}") from error
        logits = getattr(output, "logits", output)
        if not isinstance(logits, Tensor) or logits.ndim != 2 or len(logits) != len(inputs):
            raise _refusal(
                inputs, f"gave {list(logits.shape) if isinstance(logits, Tensor) else type(logits).__name__}"
            )
        if not logits.isfinite().all():
            raise _refusal(inputs, "gave logits that are not finite")
        return logits[:, self.order]


def outside_settings(given: Mapping[str, Any]) -> Config:
    """The located settings. Refuses those that could only matter in training."""
    config, fields = Config.build(given), Config.fields()
    usable = {name for name, field in fields.items() if role_of(field).evaluate or marks_of(field).evaluate}
    if refused := [name for name in config.given() if name not in usable and not name.startswith("data.")]:
        raise UserError(f"{', '.join(refused)} has no effect on a torch module. Set data.*, perturb.* or test.*.")
    return located(config)


def outside_data(config: Config, whole: bool) -> Data:
    """The test split that training would hold out. If `whole`, a path without splits is all test data."""
    if not whole:
        with suppress(UserError):  # it may be fit for testing alone, and any other fault comes up again
            return load_data(config.data)
    return load_test_data(config.data)


def score_outside(
    module: nn.Module, config: Config, data: Data, name: str, class_names: Sequence[str] | None
) -> tuple[TrialRecord, dict[str, bytes]]:
    """The record of an evaluation, and its result files. `class_names` are in the order of the module's outputs."""
    model = Classifier(logits := _Logits(module))
    model.standardise = nn.Identity()
    with _borrowed(module), torch.no_grad():
        device = prepare_device(config.train)
        first = as_float(torch.tensor(data.test.store[data.test.rows[:2], 0])).to(device)
        outputs = _output_names(logits.to(device).eval()(first).shape[1], data, class_names)
        # A module may know more classes than the data has. Choosing one of those is a mistake like any other.
        data = replace(data, class_names=tuple(dict.fromkeys([*data.class_names, *outputs])))
        logits.order = [outputs.index(each) for each in data.class_names]
        record, files = score_model(model, config, data, config.flat())
    record.classifier = name
    return record, files


def _output_names(count: int, data: Data, given: Sequence[str] | None) -> list[str]:
    if given is None:
        numbers = [str(index) for index in range(count)]
        given = numbers if set(data.class_names) <= set(numbers) else data.class_names
    names = [class_name(str(each)) for each in given]
    if len(set(names)) != count or len(names) != count:
        raise UserError(
            f"The module gives {count} logits, but there are {len(set(names))} different classes. "
            "Pass class_names, with a name of its own for each logit."
        )
    if unknown := [each for each in data.class_names if each not in names]:
        raise UserError(f"class_names lacks these classes of the data: {', '.join(unknown)}.")
    return names


def _within_reach(clouds: Tensor) -> Tensor:
    """Clouds as they are, but those that a preset has scaled far from the unit sphere, which are brought back to it."""
    centred = clouds - clouds.mean(1, keepdim=True)
    radius = centred.norm(dim=2, keepdim=True).amax(1, keepdim=True).clamp_min(1e-30)
    return torch.where((radius > _FARTHEST) | (radius < 1 / _FARTHEST), centred / radius, clouds)


def _refusal(inputs: Tensor, fault: str) -> UserError:
    form = "[batch, channels, height, width] from 0 to 1" if inputs.ndim == 4 else "[batch, points, 3]"
    return UserError(
        f"On a batch of {list(inputs.shape)}, the module {fault}.\n"
        f"Expected: a module that takes {form}, and gives logits as [batch, classes]."
    )


@contextmanager
def _borrowed(module: nn.Module) -> Iterator[None]:
    """Give the module back on its own device and in its own modes."""
    modes = {each: each.training for each in module.modules()}
    device = next((each.device for each in module.parameters()), None)
    try:
        yield
    finally:
        module.to(device)
        for each, mode in modes.items():
            each.training = mode

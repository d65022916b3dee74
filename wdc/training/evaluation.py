"""Score a model on a split, counting each input once however many ranks share the work."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from wdc.errors import DivergedError
from wdc.models import Classifier, Critic, Output, WassersteinHead
from wdc.perturb import Draws, perturbation_norms
from wdc.training.feed import Feed, spread
from wdc.training.machine import World, true_float32
from wdc.transport import quadratic_delta

_CRITIC_DRAWS = 64
_NORM_INPUTS = 2048
_CALIBRATION_BINS = 15


@dataclass(frozen=True)
class Evaluator:
    """A model and the way that it is run over splits. `most` cuts every split short, for debugging."""

    model: Classifier
    world: World
    batch_size: int
    most: int | None = None

    def batches(self, feed: Feed, positions: Tensor) -> list[Tensor]:
        return list(positions.to(feed.device).split(self._inputs_at_once(feed))) if len(positions) else []

    def _inputs_at_once(self, feed: Feed) -> int:
        return max(1, self.batch_size // feed.views)

    @torch.no_grad()
    @true_float32()
    def scores(self, feed: Feed, measured: int = 0, only_measured: bool = False) -> dict[str, Tensor]:
        """Results by input, on the CPU: `row`, `label` and `logits`, and from DeepWDC `distances` and `radius`.

        DeepWDC also gives the values of `measure` for up to `measured` evenly spread inputs.
        """
        self.model.eval()
        positions = spread(len(feed), self.most)
        chosen = torch.zeros(len(positions), dtype=torch.bool)
        chosen[spread(len(positions), measured) if measured else []] = True
        parts, rest = [], positions[:0] if only_measured else positions[~chosen]
        for some, measuring in ((positions[chosen], True), (rest, False)):
            for batch, observations in feed.held_out(self.world.share(some), self._inputs_at_once(feed)):
                output, labels = self.model(observations), feed.labels[batch]
                part = {"row": feed.rows[batch], "label": labels, "logits": output.logits}
                if self.model.head:
                    part |= {"distances": output.distances, "radius": output.certified_radius}
                    if measuring and output.logits.isfinite().all():
                        part |= measure(self.model.head, output, labels, Draws(feed.rows[batch], "blur"))
                parts.append(part)
        scores = join(self.world.gather({name: values.cpu() for name, values in join(parts).items()}))
        if not scores["logits"].isfinite().all():
            raise DivergedError("The model's outputs are not finite. Try a lower train.lr.")
        return scores


def measure_norms(feed: Feed) -> dict[str, float]:
    """The perturbation's norms, on up to 2,048 inputs."""
    pairs = map(feed.pairs, spread(len(feed), _NORM_INPUTS).to(feed.device).split(64))
    return perturbation_norms((originals[:, 0], perturbed[:, 0]) for originals, perturbed in pairs)


def join(parts: list[dict[str, Tensor]]) -> dict[str, Tensor]:
    """Concatenate batches of named results."""
    names = dict.fromkeys(name for part in parts for name in part)
    return {name: torch.cat([part[name] for part in parts if name in part]) for name in names}


def blurred(head: WassersteinHead, points: Tensor, draws: Draws) -> Tensor:
    """Draws from label measures: every point equally often, with blur, and at least 64 in all."""
    points = points.repeat(1, math.ceil(_CRITIC_DRAWS / points.shape[1]), 1)
    return points.add(draws.normal(*points.shape[1:]), alpha=head.blur)


def critic_delta(head: WassersteinHead, critic: Critic, sample: Tensor, labels: Tensor) -> Tensor:
    """A critic's δ for each input's `sample`, a few inputs at a time, since wide critics need much memory."""
    group = max(1, (2**26 if sample.is_cuda else 2**18) // (sample.shape[1] * len(critic.bias)))
    pairs = zip(sample.split(group), labels.split(group), strict=True)
    return torch.cat([critic(*pair, head.target_factors) for pair in pairs]).square()


def measure(head: WassersteinHead, output: Output, labels: Tensor, draws: Draws) -> dict[str, Tensor]:
    """By input: the distance `w2` to the true target, `delta_quad`, `delta_critic`, and `delta_k`, the larger."""
    assert output.points is not None and output.distances is not None
    quadratic = quadratic_delta(output.points, head.target_factors[labels], head.floor)
    learned = critic_delta(head, head.critic, blurred(head, output.points, draws), labels)
    return {
        "w2": output.distances.gather(1, labels[:, None])[:, 0].sqrt(),
        "delta_quad": quadratic,
        "delta_critic": learned,
        "delta_k": quadratic.maximum(learned),
    }


def correct(scores: dict[str, Tensor]) -> Tensor:
    return scores["logits"].argmax(1) == scores["label"]


def mean(values: Tensor) -> float:
    return values.double().mean().item()


def by_class(values: Tensor, labels: Tensor, classes: int) -> list[float | None]:
    """The mean of each class, or None where it has no input."""
    totals, counts = labels.bincount(values.double(), classes).tolist(), labels.bincount(None, classes).tolist()
    return [total / count if count else None for total, count in zip(totals, counts, strict=True)]


def confusion(scores: dict[str, Tensor]) -> Tensor:
    """Counts, as [true class, predicted class]."""
    classes = scores["logits"].shape[1]
    cells = scores["label"] * classes + scores["logits"].argmax(1)
    return cells.bincount(minlength=classes**2).view(classes, classes)


def quality(scores: dict[str, Tensor], split: str) -> dict[str, float]:
    """Accuracy in its several senses, cross-entropy and calibration."""
    hits, confidence = correct(scores).double(), scores["logits"].double().softmax(1).amax(1)
    counts = scores["label"].bincount()
    surest = hits[confidence.argsort(descending=True, stable=True)[: math.ceil(0.8 * len(hits))]]
    bins = (confidence * _CALIBRATION_BINS).long().clamp_max(_CALIBRATION_BINS - 1)
    values = {
        "accuracy": mean(hits),
        "balanced_accuracy": mean((scores["label"].bincount(hits) / counts)[counts > 0]),
        "selective_accuracy": mean(surest),
        "calibration_error": bins.bincount(hits - confidence).abs().sum().item() / len(hits),
        "cross_entropy": F.cross_entropy(scores["logits"].double(), scores["label"]).item(),
    }
    return {f"{split}/{name}": value for name, value in values.items()}

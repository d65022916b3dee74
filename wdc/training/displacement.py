"""How a perturbation moves each label measure: the estimates behind Propositions 4 and 5, and sampled W2."""

from collections.abc import Sequence

import torch
from torch import Tensor

from wdc.config import Config
from wdc.models import Critic, WassersteinHead
from wdc.perturb import Draws
from wdc.training.evaluation import Evaluator, blurred, critic_delta, join, mean, measure
from wdc.training.feed import Feed, spread
from wdc.transport import bounds, mehler
from wdc.transport.coupling import match, sampled_w2

_MOST_INPUTS, _FEWEST_INPUTS, _MOST_POINTS = 128, 16, 2**13
_PROBES, _FLOW_DRAWS = 32, 16
_TRANSPORT_INPUTS, _TRANSPORT_POINTS = 16, 128


def measure_displacements(
    evaluator: Evaluator, val: Feed, critic: Critic, config: Config, levels: Sequence[float], epoch: int
) -> dict[str, Tensor]:
    """Compare the clean and the perturbed label measure of a few inputs; the more points they have, the fewer."""
    model, head, parts = evaluator.model, evaluator.model.head, []
    assert head
    count = model(val.observe(val.rows.new_zeros(1))).points.shape[1]
    inputs = min(max(_MOST_POINTS // count, _FEWEST_INPUTS), _MOST_INPUTS, evaluator.most or _MOST_INPUTS)
    for batch in spread(len(val), inputs).to(val.device).split(_FEWEST_INPUTS):
        labels, draws = val.labels[batch], Draws(val.rows[batch], "blur")
        clean, perturbed = map(model, val.pairs(batch))
        moved = perturbed.points
        if not _keeps_identity(val, config):
            moved = torch.stack([match(*pair) for pair in zip(clean.points, moved, strict=True)])
        epsilon, direction = bounds.displacement(clean.points, moved)
        before = measure(head, clean, labels, draws)
        refit = critic_delta(head, critic, blurred(head, clean.points, draws), labels)
        _, slopes = critic.moments(blurred(head, moved, draws), labels, head.target_factors)
        # Where nothing moved, h is arbitrary, and no point counts towards the tail.
        flowed = _flowed_sizes(head, clean.points, direction, labels, epoch, draws) * (epsilon > 0)[:, None]
        flipped = clean.logits.argmax(1) != perturbed.logits.argmax(1)
        parts.append(
            {
                "w2": perturbed.distances.gather(1, labels[:, None])[:, 0].sqrt(),
                "epsilon": epsilon,
                "delta_quad_clean": before["delta_quad"],
                "delta_clean": before["delta_k"].maximum(refit),
                "kappa1": direction.abs().mean(1).amax(1),
                "kappa2": slopes.abs().amax((1, 2)) / slopes.square().sum(-1).mean(1).sqrt().clamp_min(1e-12),
                "log_kappa3": _mahalanobis(head, direction, labels).amax(1),
                "kappa4": direction.square().mean(1).amax(1),
                "tail": torch.stack([(flowed >= level).double().mean(1) for level in levels], 1),
                "probed": torch.full_like(labels, flowed.shape[1]),
                "certified_flip": flipped & (epsilon < clean.certified_radius),
            }
        )
    return {name: values.cpu() for name, values in join(parts).items()}


def sampled_transport(evaluator: Evaluator, val: Feed) -> dict[str, float]:
    """Exact W2 from draws of label measures to draws of their targets, and between two draws of a target: its floor."""
    head = evaluator.model.head
    assert head
    batch = spread(len(val), _TRANSPORT_INPUTS).to(val.device)
    draws, factors = Draws(val.rows[batch], "transport"), head.target_factors[val.labels[batch]]
    points = evaluator.model(val.observe(batch)).points
    sample = points[:, torch.arange(_TRANSPORT_POINTS) * points.shape[1] // _TRANSPORT_POINTS]
    target, again = (draws.normal(_TRANSPORT_POINTS, factors.shape[-1]) @ factors.mT for _ in range(2))
    sides = {"sampled/w2": blurred(head, sample, draws), "sampled/floor": again}
    return {name: mean(torch.stack(list(map(sampled_w2, side, target)))) for name, side in sides.items()}


def _keeps_identity(val: Feed, config: Config) -> bool:
    """Whether the i-th feature point of a perturbed input is sure to come from the i-th of the clean one."""
    built_in_cloud = val.perturbation.keeps_points and val.modality == "cloud" and not config.model.outside
    return built_in_cloud and (config.model.encoder == "pointwise" or config.model.stem == "plain")


def _mahalanobis(head: WassersteinHead, vectors: Tensor, labels: Tensor) -> Tensor:
    """hᵀ(Σ + s·I)⁻¹h for each of an input's vectors."""
    factors = head.target_factors[labels].double()
    covariance = factors @ factors.mT + head.blur**2 * torch.eye(factors.shape[1], device=factors.device)
    return (vectors * torch.linalg.solve(covariance, vectors.double().mT).mT).sum(-1)


def _flowed_sizes(
    head: WassersteinHead, points: Tensor, direction: Tensor, labels: Tensor, epoch: int, draws: Draws
) -> Tensor:
    """P_k T at some of each input's points. T = |h|² is known only at the points, so the nearest one stands in."""
    factors = head.target_factors[labels]
    noise = draws.normal(_FLOW_DRAWS, factors.shape[-1])

    def flow(known: Tensor, sizes: Tensor, factor: Tensor, normals: Tensor) -> Tensor:
        probes = known[spread(len(known), _PROBES)]
        return mehler(lambda at: sizes[torch.cdist(at, known).argmin(-1)], probes, factor, epoch, normals)

    return torch.stack(list(map(flow, points, direction.square().sum(-1), factors, noise)))

"""What a perturbation does to the data, before anything is trained."""

from dataclasses import dataclass

from wdc.config import Config
from wdc.data.types import Data
from wdc.perturb import Perturbation
from wdc.perturb.sheet import contact_sheet
from wdc.perturb.suites import conditions
from wdc.training.evaluation import measure_norms
from wdc.training.feed import Feed, spread
from wdc.training.machine import prepare_device

_SHARES_OF_SEVERITY = (0.25, 0.5, 1.0, 1.5)


@dataclass(frozen=True)
class Preview:
    """A PNG, the norms of each of its perturbed rows, and the norms of the settings themselves."""

    picture: bytes
    rows: dict[str, dict[str, float]]
    norms: dict[str, float]


def preview(config: Config, data: Data) -> Preview:
    """Validation samples across severities or, if the settings perturb nothing, under every preset."""
    device, modality, perturb = prepare_device(config.train), data.spec.modality, config.perturb
    chosen = Perturbation.of(perturb, modality)
    if chosen == Perturbation():
        rows = {
            each.name: each.perturbation for each in conditions(config.updated({"test.suite": "presets"}), data.spec)
        }
    else:
        severities = [share * perturb.severity for share in _SHARES_OF_SEVERITY]
        rows = {f"severity {severity:g}": Perturbation.of(perturb, modality, severity) for severity in severities}
    feeds = {caption: Feed(data.val, perturbation, 1, device) for caption, perturbation in rows.items()}
    shown = spread(len(data.val), 8).to(device)
    clean = Feed(data.val, Perturbation(), 1, device)
    return Preview(
        contact_sheet({caption: feed.observe(shown)[:, 0] for caption, feed in ({"clean": clean} | feeds).items()}),
        {caption: measure_norms(feed) for caption, feed in feeds.items()},
        measure_norms(Feed(data.val, chosen, 1, device)),
    )

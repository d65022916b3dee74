"""Score a finished model on test data, as a record that a report can read."""

from typing import Any

from wdc.config import Config
from wdc.data.types import Data
from wdc.models import Classifier
from wdc.perturb import Perturbation
from wdc.records import TrialRecord
from wdc.training.defaults import describe_trial
from wdc.training.evaluation import Evaluator, mean, measure_norms
from wdc.training.feed import Feed
from wdc.training.machine import World, prepare_device, true_float32
from wdc.training.suite import check_suite, run_suite

_MEANS = {"w2": "w2", "delta_k": "delta_k", "delta_quad": "delta_quad", "radius": "certified_radius"}


@true_float32()
def score_model(
    model: Classifier, config: Config, data: Data, trained_params: dict[str, Any]
) -> tuple[TrialRecord, dict[str, bytes]]:
    """The record of an evaluation, and its result files. The model moves to the settings' device."""
    check_suite(config, data)
    described = describe_trial(config, config, data, trains=False)
    record = TrialRecord(**described, trained_params=trained_params, state="complete")
    device = prepare_device(config.train)
    evaluator = Evaluator(model.to(device), World(), config.train.batch_size or 64)
    tested = run_suite(evaluator, data, config, device, config.bounds.inputs)
    feed = Feed(data.test, Perturbation.of(config.perturb, data.spec.modality), 1, device)
    record.final = tested.metrics | measure_norms(feed) | {"perturb.views": config.perturb.views}
    record.final |= {f"test/{name}": mean(tested.scores[key]) for key, name in _MEANS.items() if key in tested.scores}
    files = {"details.json": tested.details.model_dump_json().encode(), "predictions.parquet": tested.predictions}
    return record, files

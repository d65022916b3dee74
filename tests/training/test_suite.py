"""One model under many conditions, generated or from a benchmark's published files."""

import io
import shutil
from dataclasses import replace

import h5py
import numpy as np
import pandas as pd
import pytest
import torch

import wdc
from tests.training.toy import QUICK, random_data, trained
from wdc.config import Config
from wdc.config.presets import COMMON, DGCNN_ACCURACY, LEVELS
from wdc.data.datasets.benchmarks import Published
from wdc.errors import UserError
from wdc.records import Details, Score
from wdc.training.suite import check_suite, robust_metrics

SMALL = QUICK | {"model.width": 8, "model.depth": 2, "bounds.final": False}
MODELNET_C = ("scale", "jitter", "rotate", "dropout_global", "dropout_local", "add_global", "add_local")


def details(outcome):
    return Details.model_validate_json(outcome.files["details.json"])


def test_each_figure_is_what_evaluate_gives_and_what_the_stored_predictions_give(tmp_path):
    settings = {"perturb.preset": "crop24", "train.max_batches": None, "train.batch_size": 64}
    result = wdc.train(SMALL | settings | {"tracking.enabled": False}, out=tmp_path)
    metrics, model = result.metrics, wdc.load(tmp_path)
    curve = [metrics[f"robust/crop24/{severity}"] for severity in ("0.5", "1", "1.5")]
    assert len({*curve}) == 3 and metrics["robust/crop24"] == metrics["robust/mean"] == pytest.approx(np.mean(curve))
    for name, severity in [("clean", 0), ("crop24/0.5", 0.5), ("crop24/1", 1), ("crop24/1.5", 1.5)]:
        alone = model.evaluate({"perturb.severity": severity, "test.suite": "none"})
        assert metrics[f"robust/{name}"] == alone["test/accuracy"] and "robust/clean" not in alone
    table = pd.read_parquet(tmp_path / "predictions.parquet")
    found = (table.label == table.prediction).groupby(table.condition).mean().to_dict()
    expected = {name: metrics.get(f"robust/{name}", metrics["test/accuracy"]) for name in found}
    assert len(found) == 5 and found == pytest.approx(expected)
    wdc.evaluate(tmp_path, out=tmp_path / "again")
    assert pd.read_parquet(tmp_path / "again/predictions.parquet").equals(table)


def test_definitions_are_equal_exactly_when_the_inputs_are():
    def definitions(settings, count=60):
        done = trained(SMALL, {"perturb.preset": "crop24"}, settings, data=random_data((3, 12, 12), count=count))
        return {score.condition: score.definition for score in details(done.finish()).scores}

    first = definitions({})
    assert first == definitions({"train.seed": 3, "model.kind": "softmax"})
    assert first["test"] == first["crop24/1"] and len({*first.values()}) == 4
    narrower = definitions({"perturb.angle": 20})
    assert [name for name in first if narrower.get(name) == first[name]] == ["clean"]
    assert not {*definitions({}, count=61).values()} & {*first.values()}


def test_robust_validation_reads_no_test_data():
    data, other = random_data((32, 3)), random_data((32, 3))
    other.test.store[other.test.rows] *= -1
    first, second = (trained(SMALL, data=each).finish() for each in (data, other))
    assert first.metrics["val/robust_accuracy"] == second.metrics["val/robust_accuracy"]
    assert first.metrics["test/cross_entropy"] != second.metrics["test/cross_entropy"]


def test_mce_is_one_for_dgcnn_and_needs_the_whole_benchmark():
    def scores(error_share):
        return [
            Score(condition=f"{name}/{level:g}", name=name, severity=level, accuracy=accuracy, definition="")
            for name, mean in DGCNN_ACCURACY.items()
            for level in LEVELS
            if (accuracy := 1 - error_share * (1 - mean) * level / 0.6)
        ]

    assert [robust_metrics(scores(share))["robust/mce"] for share in (1, 0.5)] == pytest.approx([1, 0.5])
    assert "robust/mce" not in robust_metrics(scores(1)[1:])


@pytest.mark.parametrize("suite", ["comon", "drop_local", "fog+tilt"])
def test_a_suite_that_cannot_run_is_refused_before_training(command, tmp_path, suite):
    assert "Did you mean" in command("train", f"test.suite={suite}", "--out", tmp_path / "out", status=2)
    assert not (tmp_path / "out").exists()


@pytest.fixture
def cifar_c(tmp_path):
    """Each image is flat, at a value that tells its level and its corruption."""
    (folder := tmp_path / "CIFAR-10-C").mkdir()
    np.save(folder / "labels.npy", np.tile([0, 3, 5, 3], 5).astype(np.uint8))
    for number, name in enumerate(COMMON["image"]):
        values = np.repeat(np.arange(5), 4) + 10 * number
        np.save(folder / f"{name}.npy", np.broadcast_to(values[:, None, None, None], (20, 32, 32, 3)).astype(np.uint8))
    return folder


@pytest.mark.parametrize("packing", [None, "tar", "zip"])
def test_cifar_10_c_is_read_at_each_level_with_the_model_s_classes(cifar_c, packing):
    data = replace(random_data((3, 16, 16)), class_names=("Dog", "cat", "airplane"))
    source = shutil.make_archive(cifar_c, packing, cifar_c.parent, cifar_c.name) if packing else cifar_c
    published = check_suite(Config.build({"test.source": source}), data)
    for level, severity in enumerate(LEVELS):
        split = published.split("shot_noise", severity, np.arange)
        assert split.labels.tolist() == [2, 1, 0, 1] and split.store.shape == (4, 1, 3, 16, 16)
        assert (split.store == 10 + level).all()


def test_results_say_which_conditions_were_published_and_faults_come_first(cifar_c):
    data = replace(random_data((3, 16, 16)), class_names=("dog", "cat", "airplane"))
    settings = {"test.source": cifar_c, "test.suite": "fog@0.2/0.5 crop24"}
    outcome = trained(SMALL, settings, data=data).finish()
    assert [score.condition for score in details(outcome).scores if score.published] == ["fog/0.2"]
    assert pd.read_parquet(io.BytesIO(outcome.files["predictions.parquet"])).condition.value_counts()["fog/0.2"] == 4
    whole = Config.build({"test.source": cifar_c})
    with pytest.raises(UserError, match="does not know: airplane"):
        check_suite(whole, replace(data, class_names=("dog", "cat", "cow")))
    with pytest.raises(UserError, match="no condition"):
        check_suite(whole.updated({"test.suite": "crop24"}), data)
    (cifar_c / "snow.npy").write_bytes((cifar_c / "snow.npy").read_bytes()[:-100])
    with pytest.raises(UserError, match=r"Cannot read snow\.npy"):
        check_suite(whole, data)
    (cifar_c / "snow.npy").unlink()
    with pytest.raises(UserError, match=r"lacks snow\.npy"):
        check_suite(whole, data)


@pytest.mark.parametrize("model_up", [1, 2])
def test_modelnet_c_is_turned_the_way_that_the_model_s_data_stands(tmp_path, model_up):
    generator = np.random.default_rng(0)
    for name in ["clean", *(f"{name}_{level}" for name in MODELNET_C for level in range(5))]:
        with h5py.File(tmp_path / f"{name}.h5", "w") as file:
            file["data"] = generator.normal(size=(3, 50 + len(name), 3)).astype(np.float32) * [1, 5, 1]
            file["label"] = np.array([[0], [8], [39]])
    data = replace(random_data((64, 3)), class_names=("xbox", "chair", "airplane"))
    data.train.store[..., model_up] *= 5
    split = Published(tmp_path, data).split("drop_local", 0.4, np.arange)
    assert split.labels.tolist() == [2, 1, 0]
    assert torch.tensor(split.store[:, 0]).std(1).argmax(1).tolist() == [model_up] * 3
    outcome = trained(SMALL, {"test.source": tmp_path}, data=data).finish()
    assert "robust/mce" in outcome.metrics and sum(score.published for score in details(outcome).scores) == 36

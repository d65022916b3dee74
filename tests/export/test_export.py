"""Exported models, run by ONNX Runtime alone, against `predict`."""

import json

import numpy as np
import onnxruntime
import pytest
import torch

import wdc
from tests.training.toy import QUICK, random_data, trained
from wdc.files import write_atomically
from wdc.transport import roots

IMAGE, CLOUD = (3, 18, 22), (64, 3)
SMALL = {"model.width": 8, "model.depth": 3}


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def stored(folder, shape, settings):
    done = trained(QUICK, SMALL, settings, data=random_data(shape))
    for name, content in done.finish(evaluate=False).files.items():
        write_atomically(folder / name, content)
    return folder


@pytest.mark.parametrize(
    ("shape", "settings"),
    [
        (IMAGE, {"perturb.preset": "shuffle"}),
        slow((3, 70, 100), {"perturb.preset": "crop24", "target.rank": 1}),
        slow((1, 16, 16), {"perturb.preset": "shuffle", "perturb.cell": 3, "target.rank": 2}),
        slow(
            IMAGE, {"model.encoder": "pointwise", "target.family": "learned", "target.rank": 8, "model.feature_dim": 8}
        ),
        slow(CLOUD, {"target.family": "wishart", "target.rank": 5}),
        slow(CLOUD, {"model.kind": "softmax", "model.stem": "plain", "model.pooling": "both"}),
        slow(CLOUD, {"model.encoder": "pointwise"}),
        slow(CLOUD, {"train.augment": "robust"}),
        slow((3, 45, 51), {"train.augment": "robust", "train.mirror": True, "perturb.preset": "none"}),
        *[slow(CLOUD, {"model.kind": kind}) for kind in ("pointnet", "dgcnn")],
        *[slow(IMAGE, {"model.kind": kind, "model.stride": 2}) for kind in ("resnet18", "densenet121")],
    ],
    ids=str,
)
def test_onnx_runtime_gives_the_answers_of_predict_at_any_batch_size(command, tmp_path, shape, settings):
    command("export", stored(tmp_path / "model", shape, settings), "--out", tmp_path / "out/m.onnx")
    (file,) = (tmp_path / "out").iterdir()
    assert b"site-packages" not in file.read_bytes()
    session, model = onnxruntime.InferenceSession(file), wdc.load(tmp_path / "model")
    names = json.loads(session.get_modelmeta().custom_metadata_map["class_names"])
    generator = np.random.default_rng(1)
    for count in (1, 2, 17):
        inputs = generator.random((count, *shape), np.float32) ** 3
        if len(shape) == 3:  # few levels, so that many pixels are equally bright
            inputs = (inputs * 7).round() * np.float32(30) / np.float32(255)
        expected = model.predict(inputs)
        probabilities, *radius = session.run(None, {"inputs": inputs})
        assert [names[label] for label in probabilities.argmax(1)] == [each.label for each in expected]
        assert probabilities.max(1) == pytest.approx([each.probability for each in expected], abs=2e-4)
        if model.module.head:
            assert radius[0] == pytest.approx([each.certified_radius for each in expected], abs=2e-4)


def test_a_file_that_gives_other_answers_is_not_written(command, tmp_path, monkeypatch):
    right = roots.roots_by_invariants
    wrong = lambda matrices, inverse: right(matrices * (1 + 8 * torch.compiler.is_exporting()), inverse)  # noqa: E731
    monkeypatch.setattr(roots, "roots_by_invariants", wrong)
    model = stored(tmp_path, CLOUD, {"model.stem": "plain", "model.depth": 1})
    assert "differ from wdc's" in command("export", model, "--out", tmp_path / "m.onnx", status=1)
    assert not (tmp_path / "m.onnx").exists()
    assert ".onnx file" in command("export", model, "--out", tmp_path / "model/model.json", status=2)

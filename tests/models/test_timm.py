"""Real pretrained timm models. `make weights` puts their weights into the Hugging Face cache."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import safetensors.torch
import torch

import wdc
from tests.models.pretrained import RESNET, VIT, weights_file
from tests.models.test_outside_encoders import stored
from tests.training.toy import QUICK, random_data, trained, trial
from wdc.models.outside.encoder import outside_encoder
from wdc.sweep import read_sweep

pytestmark = pytest.mark.slow

CACHE = os.environ.setdefault("HF_HOME", str(Path("~/.cache/huggingface").expanduser()))  # before HOME is a scratch one


def offline(folder, *words):
    """Run wdc with an empty Hugging Face cache and no hub."""
    empty = {"HF_HOME": str(folder / "empty"), "HF_HUB_OFFLINE": "1"}
    command = [sys.executable, "-m", "wdc", *map(str, words)]
    return subprocess.run(command, env=os.environ | empty, capture_output=True, text=True, cwd=folder)


@pytest.mark.parametrize("name", [RESNET, VIT])
def test_the_features_are_timms_own_after_its_own_transform(name):
    import timm
    from torchvision.transforms.functional import normalize, resize

    done = trial(QUICK, {"model.encoder": f"timm:{name}", "train.device": "cpu"}, data=random_data((3, 40, 32)))
    weights = {"file": str(weights_file(name))}
    theirs = timm.create_model(name, pretrained=True, pretrained_cfg_overlay=weights).eval()
    known, images = theirs.pretrained_cfg, torch.rand(2, 3, 40, 32)
    expected = theirs.forward_features(normalize(resize(images, [224, 224], 3), known["mean"], known["std"]))
    expected = expected.flatten(2).mT if name == RESNET else expected[:, 1:]
    found = outside_encoder(done.model).eval()(done.model.standardise(images))
    torch.testing.assert_close(found[..., : expected.shape[-1]], expected, atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize(("name", "settings"), [(RESNET, {}), (VIT, {"model.freeze": True})])
def test_a_model_learns_and_is_exported_offline(tmp_path, name, settings):
    budget = {"train.epochs": 1, "data.train_fraction": 0.6, "train.batch_size": 16, "bounds.inputs": 8}
    done = trained({"model.encoder": f"timm:{name}", "model.input_size": 64}, budget, settings)
    assert done.history[-1].metrics["val/accuracy"] > 0.5
    exported = offline(tmp_path, "export", stored(tmp_path / "model", done), "--out", "m.onnx", "--json")
    assert not exported.returncode, exported.stderr
    assert json.loads(exported.stdout)["largest_difference"] < 1e-3


def test_missing_or_wrong_weights_and_names_are_refused(tmp_path):
    refused = offline(tmp_path, "train", f"model.encoder=timm:{RESNET}", "tracking.enabled=false")
    assert refused.returncode == 2 and "model.pretrained=FOLDER" in refused.stderr
    assert f"https://huggingface.co/timm/{RESNET}/resolve/main/model.safetensors" in refused.stderr
    partial = safetensors.torch.load_file(weights_file(RESNET))
    del partial["layer4.1.bn2.bias"]
    safetensors.torch.save_file(partial, tmp_path / "model.safetensors")
    for settings, fault in [
        ({"model.pretrained": tmp_path}, "do not fit"),
        ({"model.input_size": 32}, "Raise model.input_size"),
        ({"model.encoder": "timm:resnet81"}, "Did you mean"),
    ]:
        with pytest.raises(wdc.UserError, match=fault):
            trial(QUICK, {"model.encoder": f"timm:{RESNET}"}, settings, data=random_data((3, 16, 16)))


def test_workers_get_the_weights_and_the_users_function_from_the_driver(wdc_home):
    encoders = {
        "timm": {"model.encoder": f"timm:{RESNET}", "model.input_size": 64, "model.freeze": True},
        "own": {"model.encoder": lambda shape: torch.nn.Conv2d(shape[0], 8, 4, 4), "model.kind": "softmax"},
    }
    settings = QUICK | {"tracking.enabled": False, "test.suite": "none", "bounds.final": False}
    wdc.Sweep("outside", settings=settings, grid={"encoder": encoders}, trials=1).run()
    trials = {each.cell: each for each in read_sweep("outside").trials}
    assert [each.state for each in trials.values()] == ["complete"] * 2
    model = wdc.load(wdc_home / "sweeps/outside/trials" / str(trials["timm"].number))
    expected = safetensors.torch.load_file(weights_file(RESNET))["conv1.weight"]
    assert torch.equal(outside_encoder(model.module).network.network.conv1.weight.cpu(), expected)

"""timm's models and the user's own modules as encoders. Nothing here needs a download."""

import numpy as np
import pytest
import safetensors.torch
import torch
from PIL import Image
from torch import nn

import wdc
from tests.training.toy import QUICK, random_data, trained, trial
from wdc.files import write_atomically
from wdc.models.outside.encoder import outside_encoder
from wdc.models.outside.resize import Resize
from wdc.records import TrialRecord
from wdc.sweep import Choice
from wdc.sweep.study.candidates import fit_to_data
from wdc.training.defaults import describe_trial
from wdc.training.replay import replayed

IMAGE, CLOUD = (3, 16, 16), (32, 3)
FILE = """
import pathlib
from torch import nn

pathlib.Path(__file__).with_suffix(".ran").touch()

def make(shape):
    return nn.Sequential(nn.Conv2d(shape[0], 6, 4, 4), nn.BatchNorm2d(6), nn.ReLU())
"""


class Then(nn.Module):
    """A layer between two rearrangements. Its `spare` layer is never used, and shares its weights."""

    def __init__(self, layer, before=lambda x: x, after=lambda x: x):
        super().__init__()
        self.layer, self.before, self.after, self.spare = layer, before, after, nn.Linear(2, 2)
        self.spare.twin = layer.weight

    def forward(self, inputs):
        return self.after(self.layer(self.before(inputs)))


def patches(after=lambda x: x):
    return lambda shape: Then(nn.Conv2d(shape[0], 6, 4, 4), after=after)


def stored(folder, done):
    for name, content in done.finish(evaluate=False).files.items():
        write_atomically(folder / name, content)
    return folder


@pytest.mark.parametrize(
    ("shape", "encoder", "settings"),
    [
        (IMAGE, patches(lambda x: x.view(len(x), -1).view(x.shape)), {"train.optimizer": "muon"}),
        (IMAGE, patches(lambda x: x.flatten(2).mT), {"model.kind": "softmax"}),
        (IMAGE, patches(lambda x: x.flatten(2)), {"model.input_size": 24}),
        (IMAGE, patches(lambda x: x.movedim(1, -1)), {}),
        (CLOUD, lambda shape: Then(nn.Linear(3, 6)), {"perturb.preset": "jitter1"}),
        (CLOUD, lambda shape: Then(nn.Conv1d(3, 6, 1), before=lambda x: x.mT), {"model.kind": "softmax"}),
    ],
)
def test_a_feature_map_of_any_layout_trains_and_opens_again(tmp_path, shape, encoder, settings):
    done = trial(QUICK, {"model.encoder": encoder}, settings, data=random_data(shape))
    own = outside_encoder(done.model)
    before = own.network.layer.weight.clone()
    list(done.epochs())
    assert own.channels == 6 and not torch.equal(before, own.network.layer.weight)
    inputs = torch.rand(4, 1, *shape)
    opened = wdc.load(stored(tmp_path, done), encoder=encoder)
    torch.testing.assert_close(opened.module.cpu()(inputs).logits, done.model.cpu().eval()(inputs).logits)


@pytest.mark.parametrize(
    ("encoder", "fault"),
    [
        (patches(lambda x: x.mean((2, 3))), "pooled vector"),
        (patches(lambda x: x.mean((2, 3), keepdim=True)), "one position"),
        (patches(lambda x: x[0]), r"gave \[6, 4, 4\] for a batch of \[3, 3, 16, 16\]"),
        (patches(lambda x: [x]), "gave list"),
        (patches(lambda x: x.sigmoid().mul_(2)), "in a training step"),
        (lambda shape: nn.Linear(5, 5), "raised RuntimeError"),
        (lambda shape: 1 / 0, "raised ZeroDivisionError"),
        (lambda shape: None, "no torch.nn.Module"),
        (nn.Conv2d(3, 6, 4), "is a module"),
    ],
)
def test_a_wrong_encoder_is_refused_with_what_was_expected(encoder, fault):
    with pytest.raises(wdc.UserError, match=rf"(?s){fault}.*Expected.*\[batch, channels, height, width\]"):
        trial(QUICK, {"model.encoder": encoder}, data=random_data(IMAGE))


def test_settings_of_outside_encoders_are_not_silently_ignored():
    for settings in ({"model.freeze": True}, {"model.kind": "resnet18", "model.pretrained": True}):
        with pytest.raises(wdc.UserError, match="timm:NAME"):
            trial(QUICK, settings, data=random_data(IMAGE))


def test_a_frozen_encoder_keeps_the_weights_and_statistics_of_its_folder(tmp_path):
    def encoder(shape):
        return nn.Sequential(nn.Conv2d(3, 6, 4, 4), nn.BatchNorm2d(6))

    weights = {name: value + 1 for name, value in encoder(IMAGE).state_dict().items()}
    settings = {"model.encoder": encoder, "model.pretrained": tmp_path, "model.freeze": True}
    with pytest.raises(wdc.UserError, match=f"at {tmp_path}/model.safetensors"):
        trial(QUICK, settings, data=random_data(IMAGE))
    safetensors.torch.save_file(weights, tmp_path / "model.safetensors")
    done = trained(QUICK, settings, data=random_data(IMAGE))
    torch.testing.assert_close(dict(outside_encoder(done.model).network.cpu().state_dict()), weights, rtol=0, atol=0)


def test_fine_tuning_moves_no_weight_of_the_encoder_faster_than_its_rate():
    settings = {"model.encoder": patches(), "model.pretrained": True, "train.weight_decay": 0}
    done = trial(QUICK, settings, data=random_data(IMAGE))
    before = {name: each.clone() for name, each in done.model.named_parameters()}
    list(done.epochs())
    moves = {name: (each - before[name]).abs().max() for name, each in done.model.named_parameters()}
    assert (done.config.train.optimizer, done.config.train.lr) == ("adamw", 1e-4)
    assert 0 < max(move for name, move in moves.items() if "network" in name) < 2e-4 < moves["head.gate.hidden.weight"]


def test_a_stored_model_runs_its_encoders_file_only_when_asked(command, tmp_path):
    file, ran = tmp_path / "own.py", tmp_path / "own.ran"
    file.write_text(FILE)
    consent = f"model.encoder={file}:make"
    done = trained(QUICK, {"model.encoder": f"{file}:make", "test.suite": "none"})
    model = stored(tmp_path / "model", done)
    record = TrialRecord(**describe_trial(wdc.Config.build({"model.encoder": f"{file}:make"}), done.config, done.data))
    Image.new("L", (8, 8)).save(tmp_path / "a.png")
    ran.unlink()
    for words in (["predict", tmp_path / "a.png"], ["evaluate"], ["export", "--out", tmp_path / "m.onnx"]):
        assert consent in command(words[0], model, *words[1:], status=2)
    with pytest.raises(wdc.UserError, match=consent):
        replayed(record, {})
    assert replayed(record, {"model.encoder": "gated"}).model.encoder == "gated"
    assert not ran.exists()
    assert "a.png" in command("predict", model, tmp_path / "a.png", consent)
    assert "test/accuracy" in command("evaluate", model, consent)
    file.write_text(FILE.replace("nn.ReLU()", "nn.ReLU(inplace=True)"))
    assert wdc.load(model, encoder=f"{file}:make")
    file.write_text(FILE.replace("ReLU", "Tanh"))
    with pytest.raises(wdc.UserError, match="other features"):
        wdc.load(model, encoder=f"{file}:make")


@pytest.mark.parametrize("side", [7, 40])
def test_resizing_is_pillows(side):
    image = torch.rand(13, 20, generator=torch.Generator().manual_seed(0))
    expected = np.array(Image.fromarray(image.numpy()).resize((side, side), Image.Resampling.BICUBIC))
    torch.testing.assert_close(Resize(13, 20, side)(image), torch.tensor(expected))


def test_photographs_stay_large_for_an_encoder_that_wants_them_so(tmp_path, wdc_home):
    generator = np.random.default_rng(0)
    for index in range(12):
        (folder := tmp_path / "photos" / "ab"[index % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(generator.integers(0, 256, (120, 120, 3), np.uint8)).save(folder / f"{index}.png")
    large = {"model.encoder": patches(), "model.input_size": 128}
    sweep = wdc.Sweep("photos", settings={"data.source": tmp_path / "photos"}, grid={"m": {"a": large, "b": {}}})
    _, cells = fit_to_data(sweep.plan({}), None)
    assert [each.load(each.cell.config.data).spec.shape for each in cells] == [(3, 120, 120)] * 2


@pytest.mark.parametrize("place", ["grid", "search"])
def test_one_wrong_encoder_stops_a_sweep_before_it_starts(tmp_path, place):
    (tmp_path / "own.py").write_text(FILE.replace("nn.ReLU()", "nn.Flatten()"))
    values = ["gated", f"{tmp_path}/own.py:make"]
    sweep = wdc.Sweep("wrong", **{place: {"model.encoder": values if place == "grid" else Choice(values)}})
    with pytest.raises(wdc.UserError, match="pooled vector"):
        fit_to_data(sweep.plan({}), None)

"""The Wasserstein head against a linear one on pretrained backbones, by accuracy on validation images.

python -m benchmarks.heads frozen|tuned [SOURCE]
"""

import copy
import statistics
import sys

import timm
import torch
import torch.nn.functional as F
from torch import nn

import wdc
from wdc.models import Output

BACKBONES = {"resnet18.a1_in1k": 5e-4, "vit_tiny_patch16_224.augreg_in21k_ft_in1k": 1e-4}  # with their rates
TRAIN, VALIDATION = 3000, 1500


class Linear(nn.Linear):
    """A linear layer on the mean of the features, or on the class token."""

    def __init__(self, channels, classes, class_token=False):
        super().__init__(channels, classes)
        self.class_token = class_token

    def forward(self, features):
        return Output(super().forward(features[:, 0] if self.class_token else features.mean(1)))

    def loss(self, output, labels):
        return F.cross_entropy(output.logits, labels)


HEADS = {
    "Wasserstein": lambda channels: wdc.WassersteinHead(channels, 10, channels_last=True),
    "linear": lambda channels: Linear(channels, 10),
    "linear, class token": lambda channels: Linear(channels, 10, class_token=True),
}


class Backbone(nn.Module):
    """From 8-bit images to [batch, points, channels]."""

    def __init__(self, name, side):
        super().__init__()
        self.side = side
        self.network = timm.create_model(name, pretrained=True, num_classes=0, img_size=side if "vit" in name else None)

    def forward(self, images):
        mean, std = (torch.tensor(self.network.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
        features = self.network.forward_features((F.interpolate(images / 255, self.side, mode="bilinear") - mean) / std)
        return features.flatten(2).mT if features.ndim == 4 else features


def accuracy(body, head, train, val, epochs, batch, lr, body_lr=0.0):
    """Train with AdamW at rates that fall in a straight line to zero."""
    model, (inputs, labels) = nn.Sequential(body, head).train(), train
    optimizer = torch.optim.AdamW([{"params": body.parameters(), "lr": body_lr}, {"params": head.parameters()}], lr)
    batches = [some for _ in range(epochs) for some in torch.randperm(len(labels)).split(batch)]
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, len(batches))
    for some in batches:
        optimizer.zero_grad()
        head.loss(model(inputs[some]), labels[some]).backward()
        optimizer.step()
        schedule.step()
    with torch.no_grad():
        answers = torch.cat([model.eval()(some).logits.argmax(1) for some in val[0].split(100)])
    return 100 * (answers == val[1]).double().mean().item()


def frozen(name, train, val):
    """Each head on fixed features, at each rate and then at other scales, as the mean of three seeds."""

    def mean(make, lr, scale=1.0, offset=0.0):
        moved, results = [(features * scale + offset, labels) for features, labels in (train, val)], []
        for seed in range(3):
            torch.manual_seed(seed)
            results.append(accuracy(nn.Identity(), make(train[0].shape[-1]), *moved, epochs=4, batch=64, lr=lr))
        return round(statistics.fmean(results), 1)

    for head, make in list(HEADS.items())[: 3 if "vit" in name else 2]:
        print(name, head, {lr: mean(make, lr) for lr in (1e-3, 3e-3, 1e-2)}, flush=True)
    moves = [(0.03, 0), (100, 0), (1, 50)]
    print(name, "scale and offset", {move: mean(HEADS["Wasserstein"], 3e-3, *move) for move in moves}, flush=True)


def tuned(name, train, val):
    """Each head with the whole backbone, for one epoch."""
    backbone = Backbone(name, 64)
    for head in ("Wasserstein", "linear, class token" if "vit" in name else "linear"):
        torch.manual_seed(0)
        made = HEADS[head](backbone.network.num_features)
        print(name, head, accuracy(copy.deepcopy(backbone), made, train, val, 1, 32, 3e-3, BACKBONES[name]), flush=True)


def main(mode, source="cifar10"):
    data = wdc.data.load_data(wdc.Config.build({"data.source": source}).data)
    splits = [
        (torch.tensor(split.store[split.rows[:count], 0]), torch.tensor(split.labels[:count]))
        for split, count in ((data.train, TRAIN), (data.val, VALIDATION))
    ]
    for name in BACKBONES:
        if mode == "tuned":
            tuned(name, *splits)
            continue
        with torch.no_grad():
            backbone = Backbone(name, 96).eval()
            features = [(torch.cat(list(map(backbone, images.split(50)))), labels) for images, labels in splits]
        frozen(name, *features)


if __name__ == "__main__":
    main(*sys.argv[1:])

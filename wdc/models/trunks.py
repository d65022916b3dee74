"""Trunks, which turn an input into features at many points: [B, ...] -> [B, N, channels]."""

import torch
from torch import nn

from wdc.config import Resolved
from wdc.data.types import InputSpec
from wdc.models.convolutions import AsPoints, ConvBlock, ConvTrunk, strided_conv
from wdc.models.outside.encoder import OutsideEncoder
from wdc.models.patches import PatchTrunk
from wdc.models.points import PointBlock
from wdc.models.pointwise import PointwiseBlocks
from wdc.models.stems import Bands, Cells, Polar, Voxels
from wdc.models.trunk_sizes import training_parameters


def build_trunk(config: Resolved, spec: InputSpec) -> tuple[nn.Module, int]:
    """The trunk, and the channels of its features."""
    model = config.model
    if model.outside:
        encoder = OutsideEncoder(model, spec)
        return encoder, encoder.channels
    width, depth, stride = model.width, model.depth, model.stride
    if model.encoder == "pointwise":
        return _paper_trunk(spec, width, depth, stride), width
    if model.stem == "patches":
        return PatchTrunk(width, depth), width
    if spec.modality == "cloud" and model.stem == "plain":
        return nn.Sequential(PointBlock(3, width), *(PointBlock(width, width, True) for _ in range(depth - 1))), width

    stem: nn.Module = nn.Identity()
    if model.stem == "polar":
        stem, stride = Polar(spec.shape[1], spec.shape[2], 32, 12), 1
    elif model.stem == "voxels":
        stem, stride = Voxels(), 1
    elif model.stem == "bands":
        stem, stride = Bands(spec.shape[0], stride), 1
    elif model.stem == "cells":
        cell = training_parameters(config).cell_side
        stem, stride = Cells(cell), max(1, stride // cell)
    channels, rows, columns = stem(torch.zeros(1, *spec.shape)).shape[1:]
    blocks = []
    for outputs, step in _plan(rows * columns, width, depth, stride):
        blocks.append(ConvBlock(channels, outputs, step, cyclic=model.stem == "polar", smooth=model.stem == "bands"))
        channels = outputs
    return ConvTrunk(stem, *blocks, AsPoints()), channels


def _plan(positions: int, width: int, depth: int, stride: int) -> list[tuple[int, int]]:
    """Channels and stride by block: up to three stages, each a quarter the size and twice the width of the last."""
    positions //= stride**2
    halvings = min(2, depth - 1, sum(positions >= 16 * 4**times for times in (1, 2)))
    extra = depth - 1 - halvings
    plan = [(max(4, width >> halvings), stride)]
    if halvings == 2:
        plan += [(width // 2, 2)]
    if halvings:
        plan += [(plan[-1][0], 1)] * (extra // 2) + [(width, 2)]
    return plan + [(width, 1)] * (depth - len(plan))


def _paper_trunk(spec: InputSpec, width: int, depth: int, stride: int) -> nn.Module:
    if spec.modality == "cloud":
        return PointwiseBlocks(3, width, depth)
    narrow = max(4, width // 4)
    return nn.Sequential(
        strided_conv(spec.shape[0], narrow, stride),
        nn.ReLU(inplace=True),
        nn.Conv2d(narrow, narrow, 3, padding=1),
        nn.ReLU(inplace=True),
        AsPoints(),
        PointwiseBlocks(narrow, width, depth),
    )

"""A stored model as one ONNX file, which is checked against wdc's own answers before it is written."""

import io
import json
import logging
import warnings
from contextlib import redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from wdc.data.types import InputSpec
from wdc.errors import ExportError, UserError
from wdc.files import write_atomically
from wdc.models import Classifier
from wdc.training import Predictor

FORMAT_VERSION = 1
_TOLERANCE, _TOLERANCE_OF_ONE = 1e-3, 0.02
_CHECKED_INPUTS = 12
_LARGEST_FILE = 2**31  # what protobuf can hold


class _Exported(nn.Module):
    """From a batch of inputs to calibrated probabilities and, from DeepWDC, the certified radius."""

    def __init__(self, model: Classifier) -> None:
        super().__init__()
        self.model = model

    def forward(self, inputs: Tensor) -> tuple[Tensor, ...]:
        output = self.model(inputs.unsqueeze(1))
        radius = output.certified_radius
        return (output.logits.softmax(1),) if radius is None else (output.logits.softmax(1), radius)


def check_target(out: Path) -> None:
    """Make the checks that need no model."""
    if missing := [name for name in ("onnx", "onnxscript", "onnxruntime") if not find_spec(name)]:
        raise UserError(f"Exporting needs {', '.join(missing)}. Install wdc's extra `onnx`: pip install '.[onnx]'")
    if out.suffix.lower() != ".onnx" or out.is_dir():
        raise UserError(f"--out must name a .onnx file, not {out}.")


def export(predictor: Predictor, out: Path) -> float:
    """Write the file, and return the largest difference between ONNX Runtime's answers and wdc's."""
    module, inputs = _Exported(predictor.module).cpu().eval(), _samples(predictor.spec)
    if sum(tensor.nbytes for tensor in module.state_dict().values()) >= _LARGEST_FILE:
        raise UserError("The model's weights take over 2 GiB, which is more than one ONNX file can hold.")
    with torch.no_grad():
        expected = [values.numpy() for values in module(inputs)]
        proto = _convert(module, inputs[:3], ["probabilities", "certified_radius"][: len(expected)])
    for key, value in _metadata(predictor).items():
        proto.metadata_props.add(key=key, value=value)
    content = proto.SerializeToString()
    difference = _compare(content, inputs.numpy(), expected)
    try:
        write_atomically(out, content)
    except OSError as error:
        raise UserError(f"Cannot write {out}: {error.strerror}.") from error
    return difference


def _convert(module: nn.Module, example: Tensor, outputs: list[str]) -> Any:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists the optional libraries that it did not find
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
            program = torch.export.export(module, (example,), dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}])
            converted = torch.onnx.export(program, input_names=["inputs"], output_names=outputs, verbose=False)
    except Exception as error:  # each stage of the exporter raises its own
        raise ExportError(
            f"PyTorch cannot express this model in ONNX: {str(error.__cause__ or error)[:500]}"
        ) from error
    assert converted
    graph = converted.model.graph
    for value in (*graph.inputs, *graph.outputs):
        assert value.shape is not None
        value.shape = type(value.shape)(["batch", *value.shape[1:]])
    for node in graph.all_nodes():  # their stack traces would pass this machine's paths on
        node.metadata_props.clear()
    return converted.model_proto


def _metadata(predictor: Predictor) -> dict[str, str]:
    spec = predictor.spec
    if spec.modality == "cloud":
        inputs = "float32 [batch, points, 3], with z up, at any scale and offset"
    else:
        black, white = spec.scale or (0, 255)
        inputs = f"float32 [batch, channels, height, width], with the pixel values {black:g} to {white:g} as 0 to 1"
    return {"class_names": json.dumps(predictor.class_names), "inputs": inputs, "wdc_format": str(FORMAT_VERSION)}


def _samples(spec: InputSpec) -> Tensor:
    """Inputs with structure at several scales, since a model gives much the same answer to all plain noise."""
    generator = torch.Generator().manual_seed(0)
    if spec.modality == "cloud":
        stretch = torch.randn(_CHECKED_INPUTS, 3, 3, generator=generator)
        return torch.rand(_CHECKED_INPUTS, *spec.shape, generator=generator) @ stretch
    coarse = torch.rand(_CHECKED_INPUTS, spec.shape[0], 4, 4, generator=generator)
    smooth = nn.functional.interpolate(coarse, spec.shape[1:], mode="bilinear")
    return smooth.lerp(torch.rand(smooth.shape, generator=generator), 0.2).mul(255).round().div(255)


def _compare(content: bytes, inputs: np.ndarray, expected: list[np.ndarray]) -> float:
    """Run the file on single inputs and then on the rest. Neither is the size of batch that it was made from."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    try:
        session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
        parts = [session.run(None, {"inputs": some}) for some in np.split(inputs, [1, 2])]
    except Exception as error:
        raise ExportError(f"ONNX Runtime cannot run the exported model: {error}") from error
    found = np.column_stack([np.concatenate(output) for output in zip(*parts, strict=True)])
    wanted = np.column_stack(expected)
    *_, second, largest = np.sort((np.abs(found - wanted) / np.maximum(1, wanted)).max(axis=1))
    # Rounding can move a point to the next voxel or change its neighbours, so one input has a wider margin.
    if not (second <= _TOLERANCE and largest <= _TOLERANCE_OF_ONE):
        raise ExportError(f"ONNX Runtime's answers differ from wdc's by {largest:.2g}, so nothing was written.")
    return float(largest)

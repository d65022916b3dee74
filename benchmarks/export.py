#!/usr/bin/env python
"""An exported model in ONNX Runtime beside `wdc predict`, on the same test inputs, as a Markdown table."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from latency import python
from timing import race

import wdc
from wdc.data import load_data
from wdc.export import export
from wdc.figures.labels import markdown_table
from wdc.training.feed import as_float

FROM_COLD = """
import sys, numpy, onnxruntime
onnxruntime.InferenceSession(sys.argv[1]).run(None, {"inputs": numpy.load(sys.argv[2])[None]})
"""


def rows(folder: Path, scratch: Path) -> list[list[str]]:
    model, file = wdc.load(folder), scratch / "model.onnx"
    export(model, file)
    test = load_data(model.config.data).test
    stored = test.store[test.rows[:256], 0]
    inputs = as_float(torch.tensor(stored)).numpy()
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # or it takes cores from its rival's turn
    session = onnxruntime.InferenceSession(file, options)
    labels = session.run(None, {"inputs": inputs})[0].argmax(1)
    agree = np.mean([model.class_names[a] == b.label for a, b in zip(labels, model.predict(stored), strict=True)])
    assert agree > 0.99, f"only {agree:.1%} of the labels agree"
    np.save(scratch / "one.npy", inputs[0])
    seconds = {
        f"a batch of {size}": race(
            15,
            wdc=lambda size=size: model.predict(stored[:size]),
            onnx=lambda size=size: session.run(None, {"inputs": inputs[:size]}),
        )
        for size in (1, len(inputs))
    }
    seconds["one input, from a cold start"] = race(
        3,
        wdc=lambda: python("-m", "wdc", "predict", str(folder), str(scratch / "one.npy")),
        onnx=lambda: python("-c", FROM_COLD, str(file), str(scratch / "one.npy")),
    )
    return [
        [
            f"{model.spec.modality}s, {case}",
            f"{1000 * t['wdc']:.1f}",
            f"{1000 * t['onnx']:.1f}",
            f"{t['wdc'] / t['onnx']:.1f}",
        ]
        for case, t in seconds.items()
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", metavar="MODEL", type=Path, help="--out folders")
    with tempfile.TemporaryDirectory() as scratch:
        lines = [row for folder in parser.parse_args().models for row in rows(folder, Path(scratch))]
    print(markdown_table(["", "wdc, ms", "ONNX Runtime, ms", "ratio"], lines))

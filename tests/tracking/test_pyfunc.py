import json
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import wdc
from wdc.tracking.store import Store

LOAD = """
import json, sys
import mlflow, numpy as np, pandas as pd
from PIL import Image
path, own = sys.argv[2], {"encoder": "mine.py:encoder"}
model = mlflow.pyfunc.load_model(f"runs:/{sys.argv[1]}/model", model_config=own)
forms = [[path], pd.DataFrame({"file": [path]}), np.array(Image.open(path))[None], [np.array(Image.open(path))]]
(logged,) = mlflow.get_run(sys.argv[1]).outputs.model_outputs
version = mlflow.register_model(f"models:/{logged.model_id}", sys.argv[1]).version
registered = mlflow.pyfunc.load_model(f"models:/{sys.argv[1]}/{version}", model_config=own)
assert registered.metadata.signature.outputs.input_names() == list(registered.predict([path]).columns)
tables = [each.predict(inputs) for each in (model, registered) for inputs in forms]
answers = [table.iloc[0][["label", "probability"]].tolist() for table in tables]
print(json.dumps({"names": model.get_raw_model().class_names, "answers": answers}))
"""


@pytest.mark.slow
def test_a_trained_model_loads_and_registers_in_a_fresh_process(client, experiment, tmp_path):
    (tmp_path / "mine.py").write_text("import torch\ndef encoder(shape): return torch.nn.Conv2d(shape[0], 8, 4, 4)")
    encoder = f"{tmp_path}/mine.py:encoder"
    quick = {"train.epochs": 1, "train.max_batches": 2, "model.encoder": encoder, "bounds.final": False}
    result = wdc.train(quick | {"tracking.experiment": experiment})
    path = tmp_path / "input.png"
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (32, 32), dtype=np.uint8)).save(path)
    environment = os.environ | {"MLFLOW_TRACKING_URI": Store.current().uri}
    command = [sys.executable, "-c", LOAD, result.run_id, str(path)]
    loaded = json.loads(
        subprocess.run(command, env=environment, cwd=tmp_path, stdout=subprocess.PIPE, check=True).stdout.splitlines()[
            -1
        ]
    )
    (expected,) = wdc.load(result.out, encoder).predict([path])
    assert f"YOUR_FILES model.encoder={encoder}" in client.get_run(result.run_id).data.tags["mlflow.note.content"]
    assert loaded["names"] == list("0123456789")
    for label, probability in loaded["answers"]:
        assert label == expected.label and abs(probability - expected.probability) < 1e-4

"""The loader that `mlflow.pyfunc.load_model` calls. Stored models name this module, so it must not move."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from wdc.errors import UserError
from wdc.training import Predictor


class Model:
    """A trained classifier behind MLflow's `predict`. `get_raw_model()` gives the `Predictor`."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor
        self.class_names = predictor.class_names

    def get_raw_model(self) -> Predictor:
        return self.predictor

    def predict(self, inputs: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """One row per input. `inputs` are paths or arrays, in a sequence, a batch or a table of one column."""
        if isinstance(inputs, pd.DataFrame):
            if inputs.shape[1] != 1:
                raise UserError(f"Expected one column, of paths or arrays, but got {inputs.shape[1]}.")
            inputs = inputs.iloc[:, 0]
        if isinstance(inputs, pd.Series):
            inputs = inputs.tolist()
        elif isinstance(inputs, str | Path):
            inputs = [inputs]
        rows = [asdict(prediction) for prediction in self.predictor.predict(inputs)]
        return pd.DataFrame(rows, columns=["label", "probability", "certified_radius", "file"])


def _load_pyfunc(folder: str, model_config: dict[str, Any] | None = None) -> Model:
    return Model(Predictor.load(Path(folder), (model_config or {}).get("encoder")))

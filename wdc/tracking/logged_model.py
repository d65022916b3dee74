"""Record a run's model as one of MLflow's logged models, which can be loaded and registered.

`mlflow.pyfunc.log_model` would do the same, but spends seconds in a subprocess to infer the requirements.

The run keeps its own `model` folder, and the logged model has another name. Under the same name, a client that was
given its own URI would look for `runs:/RUN_ID/model` in the default store, and fail.
"""

from collections.abc import Sequence
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import LoggedModelOutput, Metric, Run


def log_model(
    client: MlflowClient, run: Run, name: str, folder: Path, scores: Sequence[Metric], first_attempt: bool
) -> None:
    """Log the model in a folder with its scores, which the run has already. A later attempt adds what is missing."""
    run_id, experiment = run.info.run_id, run.info.experiment_id
    begun = [] if first_attempt else client.search_logged_models([experiment], f"source_run_id = '{run_id}'")
    model = next((model for model in begun if model.name == name), None)
    model_id = (model or client.create_logged_model(experiment, name, run_id, model_type="classifier")).model_id
    client.log_model_artifacts(model_id, str(folder))
    if not (run.outputs and any(output.model_id == model_id for output in run.outputs.model_outputs)):
        client.log_outputs(run_id, [LoggedModelOutput(model_id, step=0)])
    if scores:
        linked = [Metric(score.key, score.value, score.timestamp, score.step, model_id=model_id) for score in scores]
        client.log_batch(run_id, linked, synchronous=True)
    client.finalize_logged_model(model_id, "READY")

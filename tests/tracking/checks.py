"""Read a store back."""

FILES = {"model/model.json": b"{}", "model/model.safetensors": b"weights"}


def runs(client, experiment):
    """The experiment's runs by key, having checked that no key has two."""
    found = client.search_runs([client.get_experiment_by_name(experiment).experiment_id], max_results=5000)
    by_key = {run.data.tags.get("wdc.trial") or run.data.tags["wdc.sweep"]: run for run in found}
    assert len(by_key) == len(found)
    return by_key


def history(client, run, metric):
    return sorted((point.step, point.value) for point in client.get_metric_history(run.info.run_id, metric))


def artifacts(client, run, folder=None):
    return {file.path for file in client.list_artifacts(run.info.run_id, folder)}


def assert_mirrors(client, run, trial):
    assert (run.info.status, run.data.tags["wdc.state"]) == ("FINISHED", "complete")
    assert history(client, run, "val/accuracy") == [(e.epoch, e.metrics["val/accuracy"]) for e in trial.epochs]
    assert history(client, run, "test/accuracy") == [(trial.epochs[-1].epoch, trial.final["test/accuracy"])]
    assert artifacts(client, run, "model") >= {*FILES, "model/MLmodel"}
    (model,) = client.search_logged_models([run.info.experiment_id], f"source_run_id = '{run.info.run_id}'")
    run = client.get_run(run.info.run_id)
    assert model.status == "READY" and [output.model_id for output in run.outputs.model_outputs] == [model.model_id]
    assert [(metric.key, metric.value) for metric in model.metrics] == [("test/accuracy", trial.final["test/accuracy"])]

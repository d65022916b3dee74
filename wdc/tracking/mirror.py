"""Make MLflow's runs agree with their `Content`.

Every write follows a read of the run, and the tags that say "up to date" are written last. So a push may be
cut off anywhere, and the next one, from any process, adds exactly what is missing.
"""

import json
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, Run, RunTag

from wdc.tracking.content import NOTE_TAG, PASSING_TAGS, SWEEP_TAG, TRIAL_TAG, Content, Files, Point, digest
from wdc.tracking.logged_model import log_model
from wdc.tracking.provenance import provenance
from wdc.tracking.store import Store

STATUS = {
    "running": "RUNNING",
    "complete": "FINISHED",
    "pruned": "KILLED",
    "failed": "FAILED",
    "interrupted": "KILLED",
}
_DIGEST_TAG = "wdc.digest"
_FILES_TAG = "wdc.files"  # the state whose files are stored: a failed trial may be resumed and complete
_NOTE_DIGEST_TAG = "wdc.note"  # of the description that wdc wrote, so that a user's own is left alone
_MODEL_SCORES = ("test/accuracy", "robust/mean", "val/robust_accuracy")
_BEHIND = "behind"  # a digest that matches no content
_PAGE = 250


class Known(NamedTuple):
    """All that is kept in memory of a run."""

    run_id: str
    digest: str | None
    has_files: bool


class Mirror:
    """One experiment's runs, by the keys in their tags."""

    def __init__(self, client: MlflowClient, store: Store, experiment: str, preload: bool) -> None:
        """With `preload`, list the runs once, so that no later push searches however large the sweep grows."""
        self._client = client
        self._experiment = store.experiment_name(experiment)
        self._experiment_id = store.experiment_id(self._client, self._experiment)
        self._preloaded = preload
        self._doubtful: set[str] = set()
        self._without_model: set[str] = set()  # the runs that were made here, and are sure to have none
        self.known = self._index("") if preload else {}

    def is_active(self) -> bool:
        """Whether the experiment is still there. Raises if the store does not answer."""
        found = self._client.get_experiment_by_name(self._experiment)
        return bool(found and found.experiment_id == self._experiment_id and found.lifecycle_stage == "active")

    def is_current(self, key: str, digest: str, needs_files: bool) -> bool:
        """Whether the key's run already holds the content with that digest."""
        known = None if key in self._doubtful else self.known.get(key)
        return bool(known and known.digest == digest and (known.has_files or not needs_files))

    def push(self, content: Content, digest: str, files: Files | None, parent_id: str | None = None) -> None:
        """Create or update a run. `files` is called if the run lacks them."""
        waits = content.key_tag == TRIAL_TAG and content.state in ("running", "interrupted") and not content.series
        if waits and content.key not in self.known:
            return  # a run's start cannot be changed later, so it is made once its trial has begun to run
        try:
            self._update(self._find_or_create(content, parent_id), content, digest, files, parent_id)
        except Exception:
            self._doubtful.add(content.key)  # the request may have been carried out, or may yet be
            raise

    def _find_or_create(self, content: Content, parent_id: str | None) -> Run:
        known = self.known.get(content.key)
        if content.key in self._doubtful or not (known or self._preloaded):
            # A filter cannot quote every key, so odd characters become wildcards.
            pattern = "".join(char if char.isalnum() else "_" for char in content.key)
            known = self._index(f"tags.`{content.key_tag}` LIKE '{pattern}'").get(content.key)
        if known:
            return self._client.get_run(known.run_id)
        tags = provenance() | {content.key_tag: content.key, "wdc.state": "running"} | content.tags | _under(parent_id)
        run = self._client.create_run(self._experiment_id, _milliseconds(content.started), tags, content.name)
        self._without_model.add(run.info.run_id)
        return run

    def _index(self, filter_string: str) -> dict[str, Known]:
        """The matching runs by key. An empty twin, from a request that arrived after its retry, is deleted."""
        found = defaultdict(list)
        for run in self._search(filter_string):
            tags = run.data.tags
            if (key := tags.get(TRIAL_TAG) or tags.get(SWEEP_TAG)) is not None:
                found[key].append(Known(run.info.run_id, tags.get(_DIGEST_TAG), _has_files(tags)))
        for twins in found.values():
            twins.sort(key=lambda known: known.digest is None)
            for twin in twins[1:]:
                if twin.digest is None:
                    self._client.delete_run(twin.run_id)
        return {key: twins[0] for key, twins in found.items()}

    def _search(self, filter_string: str) -> Iterator[Run]:
        token = None
        while True:
            page = self._client.search_runs([self._experiment_id], filter_string, max_results=_PAGE, page_token=token)
            yield from page
            if not (token := page.token):
                return

    def _update(self, run: Run, content: Content, digest: str, files: Files | None, parent_id: str | None) -> None:
        run_id, stored = run.info.run_id, run.data.tags
        tags = content.tags | _under(parent_id) | {"mlflow.runName": content.name}
        tags |= _description(run, content)
        is_new = _DIGEST_TAG not in stored
        # Params cannot be changed, so one that differs after a resume, such as the device, keeps its first value.
        params = [Param(name, value) for name, value in content.params.items() if name not in run.data.params]
        self._client.log_batch(run_id, _new_metrics(run, content), params, _changed(tags, stored), synchronous=True)
        if content.data and not (run.inputs and run.inputs.dataset_inputs):
            self._client.log_inputs(run_id, [_dataset(*content.data)])
        for name in PASSING_TAGS:
            if name in stored and name not in tags:
                self._client.delete_tag(run_id, name)

        closing = {"wdc.state": str(content.state)} | ({} if is_new else {_DIGEST_TAG: _BEHIND})
        is_sweep = content.key_tag == SWEEP_TAG
        try:
            if is_sweep or is_new or content.state != "running":
                uploads = {name: text.encode(errors="replace") for name, text in content.documents.items()}
                with _as_folder(uploads) as folder:
                    self._client.log_artifacts(run_id, str(folder))
            if files and (is_sweep or stored.get(_FILES_TAG) != content.state):
                self._store_files(run, content, files())
                closing[_FILES_TAG] = content.state
            closing[_DIGEST_TAG] = digest
        finally:  # a run gets its true state even if its files cannot be stored
            self._set_status(run, STATUS[content.state], _milliseconds(content.last_seen))
            self._client.log_batch(run_id, tags=_changed(closing, stored), synchronous=True)
        self.known[content.key] = Known(run_id, digest, _has_files(stored | closing))

    def _set_status(self, run: Run, status: str, end: int | None) -> None:
        end = end and max(end, run.info.start_time)  # the nodes' clocks may differ
        if status == "RUNNING":
            if run.info.status != status:
                self._client.update_run(run.info.run_id, status)
        elif run.info.status != status or end not in (None, run.info.end_time):
            self._client.set_terminated(run.info.run_id, status, end)

    def _store_files(self, run: Run, content: Content, files: Mapping[str, bytes]) -> None:
        with _as_folder(files) as folder:
            self._client.log_artifacts(run.info.run_id, str(folder))
            if (folder / "model").is_dir():
                first_attempt = run.info.run_id in self._without_model
                self._without_model.discard(run.info.run_id)
                scores = [_metric(run, point) for point in content.series if point.name in _MODEL_SCORES]
                log_model(self._client, run, content.model_name, folder / "model", scores, first_attempt)


@contextmanager
def _as_folder(files: Mapping[str, bytes]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="wdc-") as folder:
        for name, data in files.items():
            path = Path(folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        yield Path(folder)


def _new_metrics(run: Run, content: Content) -> list[Metric]:
    """The points past each metric's last stored step."""
    last = {metric.key: metric.step for metric in run.data.to_proto().metrics}
    points = [point for point in content.series if point.step > last.get(point.name, -1)]
    points += [
        Point(name, last.get(name, -1) + 1, value, content.last_seen)
        for name, value in content.gauges.items()
        if run.data.metrics.get(name) != value
    ]
    return [_metric(run, point) for point in points]


def _metric(run: Run, point: Point) -> Metric:
    """MLflow drops a point that it already holds only if the timestamp is equal too, so none is read from the clock.

    A request that arrives after its retry then doubles nothing.
    """
    return Metric(point.name, point.value, _milliseconds(point.time) or run.info.start_time + point.step, point.step)


def _milliseconds(seconds: float | None) -> int | None:
    return None if seconds is None else round(1000 * seconds)


def _description(run: Run, content: Content) -> dict[str, str]:
    """The tags of a trial's description, unless the user has written one."""
    stored = run.data.tags
    if not content.describe or (stored.get(NOTE_TAG) and digest(stored[NOTE_TAG]) != stored.get(_NOTE_DIGEST_TAG)):
        return {}
    text = content.describe(run.info.run_id)
    return {NOTE_TAG: text, _NOTE_DIGEST_TAG: digest(text)}


def _dataset(source: str, fingerprint: str) -> DatasetInput:
    name = (Path(source).name or source)[:200]
    dataset = Dataset(name, fingerprint[:32], source_type="local", source=json.dumps({"uri": source}))
    return DatasetInput(dataset, [InputTag("mlflow.data.context", "training")])


def _changed(tags: Mapping[str, str], stored: Mapping[str, str]) -> list[RunTag]:
    return [RunTag(name, value) for name, value in tags.items() if stored.get(name) != value]


def _has_files(tags: Mapping[str, str]) -> bool:
    return _FILES_TAG in tags and tags[_FILES_TAG] == tags.get("wdc.state")


def _under(parent_id: str | None) -> dict[str, str]:
    return {"mlflow.parentRunId": parent_id} if parent_id else {}

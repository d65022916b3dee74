"""Make MLflow's runs agree with their `Content`.

Every write follows a read of the run, and the tags that say "up to date" are written last. So a push may be
cut off anywhere, and the next one, from any process, adds exactly what is missing.
"""

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag

from wdc.tracking.content import BEST_TAG, NOTE_TAG, SWEEP_TAG, TRIAL_TAG, Content, Files
from wdc.tracking.provenance import provenance
from wdc.tracking.redact import redact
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
        return self._client.create_run(self._experiment_id, tags=tags, run_name=content.name)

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
        if content.replay and NOTE_TAG not in stored:  # the user may have written a description since
            tags[NOTE_TAG] = f"To run this trial again:\n\n    {redact(content.replay(run_id))}"
        is_new = _DIGEST_TAG not in stored
        # Params cannot be changed, so one that differs after a resume, such as the device, keeps its first value.
        params = [Param(name, value) for name, value in content.params.items() if name not in run.data.params]
        self._client.log_batch(run_id, _new_metrics(run, content), params, _changed(tags, stored), synchronous=True)
        for name in ("wdc.error", BEST_TAG):
            if name in stored and name not in tags:
                self._client.delete_tag(run_id, name)

        closing = {"wdc.state": str(content.state)} | ({} if is_new else {_DIGEST_TAG: _BEHIND})
        is_sweep = content.key_tag == SWEEP_TAG
        try:
            if is_sweep or is_new or content.state != "running":
                uploads = {name: text.encode(errors="replace") for name, text in content.documents.items()}
                self._upload(run_id, uploads)
            if files and (is_sweep or stored.get(_FILES_TAG) != content.state):
                self._upload(run_id, files())
                closing[_FILES_TAG] = content.state
            closing[_DIGEST_TAG] = digest
        finally:  # a run gets its true state even if its files cannot be stored
            self._set_status(run, STATUS[content.state])
            self._client.log_batch(run_id, tags=_changed(closing, stored), synchronous=True)
        self.known[content.key] = Known(run_id, digest, _has_files(stored | closing))

    def _set_status(self, run: Run, status: str) -> None:
        if status == run.info.status:
            return
        if status == "RUNNING":
            self._client.update_run(run.info.run_id, status)
        else:
            self._client.set_terminated(run.info.run_id, status)

    def _upload(self, run_id: str, files: Mapping[str, bytes]) -> None:
        with tempfile.TemporaryDirectory(prefix="wdc-") as folder:
            for name, data in files.items():
                path = Path(folder, name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(data)
            self._client.log_artifacts(run_id, folder)


def _new_metrics(run: Run, content: Content) -> list[Metric]:
    """The points past each metric's last stored step.

    MLflow drops a point that it already holds only if the timestamp is equal too, so that depends on the step
    alone. A request that arrives after its retry then doubles nothing.
    """
    last = {metric.key: metric.step for metric in run.data.to_proto().metrics}
    points = [(name, step, value) for name, step, value in content.series if step > last.get(name, -1)]
    points += [
        (name, last.get(name, -1) + 1, value)
        for name, value in content.gauges.items()
        if run.data.metrics.get(name) != value
    ]
    return [Metric(name, value, run.info.start_time + step, step) for name, step, value in points]


def _changed(tags: Mapping[str, str], stored: Mapping[str, str]) -> list[RunTag]:
    return [RunTag(name, value) for name, value in tags.items() if stored.get(name) != value]


def _has_files(tags: Mapping[str, str]) -> bool:
    return _FILES_TAG in tags and tags[_FILES_TAG] == tags.get("wdc.state")


def _under(parent_id: str | None) -> dict[str, str]:
    return {"mlflow.parentRunId": parent_id} if parent_id else {}

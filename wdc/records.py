"""What trials and sweeps produce, as plain data. Tracking, search and reports all read these."""

from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

from wdc.config.stored import fixed, migrate

RESULTS_VERSION = 3
"""Raised, with a row in `wdc.sweep.study.upgrades`, when the same settings stop giving comparable results."""

# Those that have changed since.
_DEFAULTS_OF_FORMAT_1 = [
    ("train.optimizer", "muon"),
    ("train.weight_decay", 0.1),
    ("loss.smoothing", 0),
    ("target.floor", 0.05),
]

MODEL_FILES = ("model/model.json", "model/model.safetensors")
RESULT_FILES = (*MODEL_FILES, "model/seen.safetensors", "details.json", "predictions.parquet", "samples.png")

State = Literal["running", "complete", "pruned", "failed", "interrupted"]


class EpochRecord(BaseModel):
    """The metrics after an epoch. Epoch 0 is measured before training."""

    epoch: int
    metrics: dict[str, float]
    time: float | None = None
    """When they were measured, in seconds since 1970. Format 1 has no times."""


class Standing(NamedTuple):
    """A trial's place in its cell."""

    best: bool = False
    tied_with: tuple[int, ...] = ()
    """The numbers of the other trials that share the lead with it."""


class Bound(BaseModel):
    """An upper bound or a threshold of the theory, beside the quantity that it speaks of."""

    metric: str
    source: str
    kind: Literal["guaranteed", "reference"]
    value: float
    measured_metric: str
    measured: float
    status: Literal["holds", "vacuous", "violated"]


class Score(BaseModel):
    """A model's test accuracy under one condition. `predictions.parquet` has the answers behind it."""

    condition: str
    """`test` for the run's own perturbation, `clean`, or `NAME/SEVERITY`."""
    name: str
    severity: float
    accuracy: float
    definition: str
    """A digest of the test inputs, their labels and all that was done to them. Only equal ones may be paired."""
    published: bool = False
    """Whether the inputs came from a benchmark's own files, and were not generated."""


class Details(BaseModel):
    """The results of a finished trial that are not single numbers. Stored as `details.json`."""

    format_version: Literal[1] = 1
    class_names: list[str]
    confusion: list[list[int]]
    """Counts on the test data, as [true class][predicted class]."""
    test_fingerprint: str = ""
    """A digest of the unperturbed test inputs and their labels."""
    scores: list[Score] = []
    bounds: list[Bound] = []
    decay_floor: float | None = None
    """The least value that B² and δ can take."""
    curves: dict[str, list[tuple[float, float]]] = {}
    """(x, y) points: `certified_accuracy` over radius; `log_tail` and `measured_tail` over a."""
    per_class: dict[str, list[float | None]] = {}
    """By class: `w2`, `delta_k` and `inside` on validation data, `accuracy` on test data."""
    pairs: list[dict[str, float]] = []
    """Corollary 1 by pair of classes: `first`, `second`, `threshold`, `probability`, `accuracy` and more."""
    measures: list[dict[str, Any]] = []
    """Label measures in a plane: the class `label`, `points` as [x, y], and the 2×2 `target` covariance."""


class TrialRecord(BaseModel):
    """All that is known of a trial so far. Its MLflow run mirrors this."""

    key: str
    """Unique for ever, and the same when the trial resumes."""
    number: int = 0
    cell: str = ""
    settings: dict[str, Any]
    """`Config.flat()` as it was asked for. Replaying these repeats the trial."""
    params: dict[str, Any]
    """`Config.flat()` with the automatic values filled in."""
    given: list[str] = []
    """The settings that the user set. The others had the defaults of the release that recorded them."""
    trained_params: dict[str, Any] = {}
    """In the record of `wdc evaluate`, the `params` that the model was trained with."""
    classifier: str = ""
    """In the record of `wdc.evaluate`, the name of a classifier that wdc did not train."""
    code: dict[str, str] = {}
    """The code and values behind the user's own functions."""
    data_fingerprint: str = ""
    results_version: int = 1
    state: State = "running"
    epochs: list[EpochRecord] = []
    final: dict[str, float] = {}
    """The metrics that are measured once, at the end."""
    error: str | None = None
    pruned_because: str | None = None
    ended: float | None = None
    """When it reached a final state, in seconds since 1970."""

    def migrate(self) -> None:
        """Bring a record that was just read up to this release."""
        if "given" not in self.model_fields_set:  # format 1 does not say, so its defaults count as not given
            stated = (item for item in self.settings.items() if item not in _DEFAULTS_OF_FORMAT_1)
            self.given = [name for name, value in stated if value is not None]
        self.settings, self.params = migrate(self.settings), migrate(self.params)

    def left_open(self) -> dict[str, Any]:
        """The recorded values of the settings that affect the result, and that the user left to wdc."""
        used = {name: value for name, value in fixed(self.params).items() if value is not None}
        return {name: used[name] for name in used if name not in self.given or self.settings[name] is None}

    def kept_by(self, later: "TrialRecord") -> dict[str, Any]:
        """The recorded values that hold when a later command goes on with this trial: those that both leave open."""
        open_now = {name for name, value in later.settings.items() if value is None or name not in later.given}
        return {name: value for name, value in self.left_open().items() if name in open_now}

    @property
    def started(self) -> float | None:
        """When it began to run, which may be long after it was proposed."""
        if not (self.epochs and (time := self.epochs[0].time)):
            return None if self.epochs else self.ended
        return time - self.epochs[0].metrics.get("speed/seconds", 0)

    @property
    def last_seen(self) -> float | None:
        """When it ended, or else the time of its last epoch."""
        return self.ended or (self.epochs[-1].time if self.epochs else None)

    @property
    def metrics(self) -> dict[str, float]:
        """The latest value of every metric."""
        return (self.epochs[-1].metrics if self.epochs else {}) | self.final

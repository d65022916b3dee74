"""What the driver, the pool and the workers tell each other."""

from dataclasses import dataclass, field

from wdc.records import EpochRecord, State


@dataclass(frozen=True)
class Layout:
    """What each trial is given."""

    workers: int
    cpus: int
    """Per worker, like `gpus`."""
    gpus: float
    private: bool = False
    """Whether Ray is the sweep's own, so that all workers are on this machine."""


@dataclass(frozen=True)
class Job:
    """A trial to start or to resume."""

    key: str
    config: bytes
    """Pickled by the driver, so that only workers load a user's function and what it imports."""
    data_fingerprint: str
    prunable: range
    """The epochs after which the workers wait to hear whether to go on."""


@dataclass(frozen=True)
class Update:
    """News of a trial."""

    epochs: list[EpochRecord] = field(default_factory=list)
    awaits_verdict: bool = False
    state: State = "running"
    final: dict[str, float] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)
    error: str | None = None
    note: str | None = None
    halt: Exception | None = None
    """Set if no trial can go on, through no fault of this one."""


def checkpoint_name(key: str) -> str:
    return f"{key}.safetensors"

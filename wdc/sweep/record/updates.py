"""What the driver and the workers tell each other."""

from collections.abc import Generator
from dataclasses import dataclass, field
from typing import NamedTuple

from wdc.records import EpochRecord, State


class Layout(NamedTuple):
    """What a trial is given."""

    workers: int
    cpus: int
    """Per worker, like `gpus`."""
    gpus: float

    @property
    def device(self) -> str:
        return "cuda" if self.gpus else "cpu"

    def __str__(self) -> str:
        return f"{self.workers} worker(s) of {self.cpus} CPU(s){f' and {self.gpus:g} GPU' if self.gpus else ''} each"


class Place(NamedTuple):
    """Where a worker runs: a node, or one card of it."""

    node: str
    """Ray's id for it."""
    host: str
    card: str | None = None

    def __str__(self) -> str:
        return f"{'' if self.card is None else f'GPU {self.card} of '}the node {self.host} (Ray's id {self.node[:8]})"


@dataclass(frozen=True)
class Job:
    """A trial to start or to resume."""

    key: str
    config: bytes = field(repr=False)
    """Pickled by the driver, so that only workers load a user's function and what it imports."""
    data_fingerprint: str
    prunable: range
    """The epochs after which the workers wait to hear whether to go on."""
    layout: Layout
    avoided_nodes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Update:
    """News of a trial. Tune formats every result for a debug message, so the large fields have no `repr`."""

    epochs: list[EpochRecord] = field(default_factory=list, repr=False)
    awaits_verdict: bool = False
    state: State = "running"
    final: dict[str, float] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict, repr=False)
    error: str | None = None
    note: str | None = None
    places: frozenset[Place] = frozenset()
    """In the first update, where the workers are. In a failure, where those are that raised it."""
    spent: bool = False
    """Whether the workers can run no further trial."""
    halt: Exception | None = None
    """Set if no trial can go on, through no fault of this one."""


Steps = Generator[Update, bool | None, None]
"""A trial's updates, of which the last gives its final state. Each is answered with whether the trial is pruned."""


def checkpoint_name(key: str) -> str:
    return f"{key}.safetensors"

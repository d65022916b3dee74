"""The settings of a sweep as a whole. They are given as `key=value`, among those of its trials."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import PlainSerializer, WrapValidator

from wdc.config import Config
from wdc.roles import BOOKKEEPING, setting
from wdc.settings import Settings


def _name_or_object(value: Any, check_name: Callable[[Any], str]) -> Any:
    """An Optuna sampler is known by its methods, so that checking settings need not import Optuna."""
    return value if hasattr(value, "sample_relative") and not isinstance(value, type) else check_name(value)


Sampler = Annotated[
    Literal["tpe", "random", "qmc", "gp"],
    WrapValidator(_name_or_object),
    PlainSerializer(lambda value: value if isinstance(value, str) else type(value).__name__),
]


class SearchOptions(Settings):
    seed: int = setting(BOOKKEEPING, 0, "Seed of the search.", ge=0, lt=2**32)
    seeds: int = setting(BOOKKEEPING, 1, "Training seeds that each cell's best settings are run with.", ge=1, le=10_000)
    sampler: Sampler = setting(BOOKKEEPING, "tpe", "What proposes trials. From Python, also any Optuna sampler.")
    pruner: Literal["median", "hyperband", "none"] = setting(BOOKKEEPING, "median", "What stops poor trials early.")
    prune: bool = setting(BOOKKEEPING, True, "False stops no trial early, whatever the pruner.")
    random_trials: int | None = setting(
        BOOKKEEPING, None, "Trials per cell that are drawn at random, before TPE or GP.", ge=1
    )
    retry_failed: bool = setting(BOOKKEEPING, False, "Replace the trials that failed in earlier runs with new ones.")


class ClusterOptions(Settings):
    concurrency: int | None = setting(BOOKKEEPING, None, "Trials at a time. By default, all that fit.", ge=1, le=4096)
    gpus_per_worker: float | None = setting(BOOKKEEPING, None, "A fraction lets trials share a card.", ge=0, le=1)
    storage: str | None = setting(
        BOOKKEEPING, None, "A shared folder or `pyarrow.fs` URI for checkpoints.", min_length=1
    )
    autoscale: bool | None = setting(
        BOOKKEEPING, None, "Wait for nodes to come, and do not refuse what does not fit yet."
    )
    retries: int = setting(BOOKKEEPING, 3, "How often in a row a trial may lose its workers and go on.", ge=0, le=1000)


class SweepConfig(Config):
    """Both kinds of setting together, so that a misspelt name is matched against all of them."""

    search: SearchOptions = SearchOptions()
    cluster: ClusterOptions = ClusterOptions()

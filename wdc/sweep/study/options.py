"""The settings of a sweep as a whole. They are given as `key=value`, among those of its trials."""

from wdc.config import Config
from wdc.roles import BOOKKEEPING, setting
from wdc.settings import Settings


class SearchOptions(Settings):
    seed: int = setting(BOOKKEEPING, 0, "Seed of the search.", ge=0, lt=2**32)
    seeds: int = setting(BOOKKEEPING, 1, "Training seeds that each cell's best settings are run with.", ge=1, le=10_000)
    prune: bool = setting(BOOKKEEPING, True, "Stop a trial that falls below the median of its cell.")
    random_trials: int | None = setting(
        BOOKKEEPING, None, "Trials per cell that are drawn at random, before TPE.", ge=1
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

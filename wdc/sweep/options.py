"""The settings of a sweep as a whole. They are given as `key=value`, among those of its trials."""

from pydantic import Field

from wdc.config import Config
from wdc.settings import Settings


class SearchOptions(Settings):
    seed: int = Field(0, ge=0, lt=2**32, description="Seed of the search.")
    seeds: int = Field(1, ge=1, le=10_000, description="Training seeds that each cell's best settings are run with.")
    prune: bool = Field(True, description="Stop a trial that falls below the median of its cell.")
    random_trials: int | None = Field(None, ge=1, description="Trials per cell that are drawn at random, before TPE.")
    retry_failed: bool = Field(False, description="Replace the trials that failed in earlier runs with new ones.")


class ClusterOptions(Settings):
    concurrency: int | None = Field(None, ge=1, le=4096, description="Trials at a time. By default, all that fit.")
    gpus_per_worker: float | None = Field(None, ge=0, le=1, description="A fraction lets trials share a card.")
    storage: str | None = Field(None, min_length=1, description="A shared folder or `pyarrow.fs` URI for checkpoints.")
    autoscale: bool | None = Field(None, description="Wait for nodes to come, and do not refuse what does not fit yet.")
    retries: int = Field(3, ge=0, le=1000, description="How often in a row a trial may lose its workers and go on.")


class SweepConfig(Config):
    """Both kinds of setting together, so that a misspelt name is matched against all of them."""

    search: SearchOptions = SearchOptions()
    cluster: ClusterOptions = ClusterOptions()

"""What a worker does with a trial, alone or as one rank of a group. It keeps the data loaded for the next trial."""

import gc
import pickle
import traceback
from collections.abc import Generator

import torch
import torch.distributed as dist

from wdc.config import DataConfig, Resolved
from wdc.data import Data, load_data
from wdc.errors import UserError
from wdc.records import EpochRecord, State
from wdc.sweep.record.checkpoints import Storage
from wdc.sweep.record.results import SweepError
from wdc.sweep.record.updates import Job, Steps, Update, checkpoint_name
from wdc.sweep.study.encoders import shared_weights
from wdc.training import Trial
from wdc.training.machine import World


class _UnseenDataError(SweepError):
    pass


class Worker:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._data: dict[DataConfig, Data] = {}

    def run(self, job: Job) -> Steps:
        """Raises only if another rank has died."""
        try:
            ending = yield from self._train(job)
        except SweepError as error:  # a full disk, say: the trial can go on once that is put right
            ending = Update(halt=UserError(str(error)) if isinstance(error, _UnseenDataError) else error)
        except Exception as error:
            if _is_lost_peer(error):
                raise
            # After a failed kernel, every later CUDA call in the process fails too.
            spent = isinstance(error, torch.AcceleratorError)
            ending = Update(state="failed", error=traceback.format_exc().strip(), spent=spent)
        if ending.error or job.layout.gpus:
            gc.collect()  # a failed trial's memory may be what ran out, and other trials may share the card
            if not ending.spent:
                torch.cuda.empty_cache()
        yield ending

    def _train(self, job: Job) -> Generator[Update, bool | None, Update]:
        config: Resolved = pickle.loads(job.config)
        world, checkpoint = World.current(), checkpoint_name(job.key)
        data = self._load(config.data, job.data_fingerprint)
        trial = Trial(config, data, self._device(job), shared_weights(self._storage, config.model))

        def news(records: list[EpochRecord]) -> Update:
            return Update(epochs=list(records), awaits_verdict=records[-1].epoch in job.prunable)

        pruned: bool | None = False
        if (saved := world.from_first(None if world.rank else self._storage.read(checkpoint))) is not None:
            damaged = Update(note="has a damaged checkpoint, and starts again")
            pruned = yield news(trial.history) if trial.restore(saved) else damaged
        if not pruned:
            for record in trial.epochs():
                if record.epoch > 0 and world.rank == 0:
                    self._storage.write(checkpoint, trial.checkpoint())  # first, so no recorded epoch is run again
                if pruned := (yield news([record])):
                    break
        outcome = trial.finish(evaluate=not pruned)
        state: State = "pruned" if pruned else "complete"
        return Update(epochs=trial.history[-1:], state=state, final=outcome.metrics, files=outcome.files)

    def _device(self, job: Job) -> torch.device:
        return torch.device("cuda", torch.cuda.current_device()) if job.layout.gpus else torch.device("cpu")

    def _load(self, config: DataConfig, fingerprint: str) -> Data:
        if config not in self._data:
            try:
                self._data[config] = load_data(config)
            except (UserError, OSError) as error:
                raise _UnseenDataError(f"A worker cannot load the data {config.source}: {error}") from error
        if self._data[config].fingerprint != fingerprint:
            raise _UnseenDataError(f"A worker finds other data at {config.source} than the driver did.")
        return self._data[config]


def _is_lost_peer(error: Exception) -> bool:
    """Whether another process died, which is no fault of the trial. Gloo raises plain `RuntimeError`s."""
    from_gloo = dist.is_initialized() and isinstance(error, RuntimeError) and "gloo" in str(error).lower()
    return from_gloo or isinstance(error, dist.DistError)

"""What every rank of a warm group does: run one trial after another. Rank 0 speaks for the group."""

import gc
import pickle
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

import ray
import torch
import torch.distributed as dist

from wdc.config import Config, DataConfig
from wdc.data import Data, load_data
from wdc.errors import UserError
from wdc.records import EpochRecord
from wdc.sweep.cluster.site import Site
from wdc.sweep.record.results import SweepError
from wdc.sweep.record.updates import Job, Update, checkpoint_name
from wdc.training import Trial
from wdc.training.machine import World

T = TypeVar("T")


class _UnseenDataError(SweepError):
    pass


@dataclass
class Worker:
    pool: Any
    group: str
    site: Site
    device: str
    _data: dict[DataConfig, Data] = field(default_factory=dict)

    def serve(self) -> None:
        try:
            self.site.enter()
        except UserError as error:
            ray.get(self.pool.halt.remote(error))
            raise
        gc.freeze()  # the libraries' objects need no more scanning
        placement = ray.util.get_current_placement_group()
        while True:
            if job := _from_leader(lambda: ray.get(self.pool.take.remote(self.group, placement))):
                self._attempt(job)

    def _attempt(self, job: Job) -> None:
        try:
            self._train(job)
            return
        except SweepError as error:  # a full disk, say: the trial can go on once that is put right
            ray.get(self.pool.halt.remote(UserError(str(error)) if isinstance(error, _UnseenDataError) else error))
            raise
        except Exception as error:
            if _is_lost_peer(error):
                raise
            self._report(job, Update(state="failed", error=traceback.format_exc().strip()))
            if _is_broken_gpu(error) or not ray.get(self.pool.agree.remote(self.group, job.key, repr(error))):
                raise
        gc.collect()  # the traceback held the trial's memory, and that may be what ran out
        torch.cuda.empty_cache()

    def _train(self, job: Job) -> None:
        config: Config = pickle.loads(job.config)
        storage, checkpoint = self.site.storage, checkpoint_name(job.key)
        trial = Trial(config, self._load(config.data, job.data_fingerprint), device=self._device())
        pruned = False
        if saved := _from_leader(lambda: storage.read(checkpoint)):
            trial.restore(saved)
            pruned = self._report_epochs(job, trial.history)
        if not pruned:
            for record in trial.epochs():
                if record.epoch > 0 and _is_leader():
                    storage.write(checkpoint, trial.checkpoint())  # first, so a recorded epoch is never run again
                if pruned := self._report_epochs(job, [record]):
                    break
        outcome = trial.finish(evaluate=not pruned)
        if _is_leader():
            self._report(
                job, Update(state="pruned" if pruned else "complete", final=outcome.metrics, files=outcome.files)
            )

    def _report_epochs(self, job: Job, records: list[EpochRecord]) -> bool:
        update = Update(epochs=list(records), awaits_verdict=records[-1].epoch in job.prunable)
        return _from_leader(lambda: self._report(job, update))

    def _report(self, job: Job, update: Update) -> bool:
        return ray.get(self.pool.report.remote(self.group, job.key, update))

    def _device(self) -> torch.device:
        return torch.device("cuda", torch.cuda.current_device()) if self.device == "cuda" else torch.device("cpu")

    def _load(self, config: DataConfig, fingerprint: str) -> Data:
        if config not in self._data:
            try:
                self._data[config] = load_data(config)
            except (UserError, OSError) as error:
                raise _UnseenDataError(f"A worker cannot load the data {config.source}: {error}") from error
        if self._data[config].fingerprint != fingerprint:
            raise _UnseenDataError(f"A worker finds other data at {config.source} than the driver did.")
        return self._data[config]


def _is_leader() -> bool:
    return World.current().rank == 0


def _from_leader(get: Callable[[], T]) -> T:
    """Call `get` on rank 0, and give its result to every rank."""
    return cast(T, World.current().from_first(get() if _is_leader() else None))


def _is_lost_peer(error: Exception) -> bool:
    """Whether another process died, which is no fault of the trial. Gloo raises plain `RuntimeError`s."""
    from_gloo = dist.is_initialized() and isinstance(error, RuntimeError) and "gloo" in str(error).lower()
    return from_gloo or isinstance(error, dist.DistError | ray.exceptions.RayError)


def _is_broken_gpu(error: Exception) -> bool:
    """After a failed kernel, every later CUDA call in the process fails too."""
    return isinstance(error, torch.AcceleratorError)

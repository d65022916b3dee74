"""Warm Ray Train worker groups, and the actor that hands them trials.

Starting a group takes far longer than a short trial, so each group runs one trial after another. The pool owns
the groups, so they end with it, and it ends with the driver.
"""

import asyncio
import os
import uuid
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import ray
from ray.util.placement_group import PlacementGroup

from wdc.sweep.cluster.connection import here
from wdc.sweep.cluster.site import Site
from wdc.sweep.record.results import SweepError
from wdc.sweep.record.updates import Job, Layout, Update

_POLL_SECONDS = 5.0  # idle ranks wait in a collective, which must not time out
_AGREE_SECONDS = 5.0
_START_ATTEMPTS = 3
_TRAIN_SWITCHES = {
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "1",
    # It costs a process per group, to warn of what a checkpoint after every epoch covers anyway.
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
}


@dataclass
class _Task:
    job: Job
    epoch: int = 0
    losses: int = 0
    """Of its workers, since it last made progress."""


@dataclass
class _Group:
    """One life of a group. A restart gets a new name, so a dead worker's last call can take no work."""

    task: _Task | None = None
    placement: PlacementGroup | None = None
    errors: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))


class Pool:
    """An async actor: the driver calls `submit`, `collect` and `decide`, and the workers call the rest."""

    def __init__(self, layout: Layout, site: Site, retries: int, scratch: str) -> None:
        self._layout, self._site, self._retries, self._scratch = layout, site, retries, scratch
        self._queue: asyncio.Queue[_Task] = asyncio.Queue()
        self._updates: dict[str, asyncio.Queue[Update]] = defaultdict(asyncio.Queue)
        self._verdicts: dict[str, asyncio.Queue[bool]] = defaultdict(asyncio.Queue)
        self._groups: dict[str, _Group] = {}
        self._halt: Update | None = None

    async def run(self, groups: int) -> None:
        """Keep this many groups going, for as long as any of them will start."""
        os.environ.update(_TRAIN_SWITCHES | dict(os.environ))
        threads = ThreadPoolExecutor(groups)
        causes = await asyncio.gather(*(self._keep_alive(threads) for _ in range(groups)))
        await self.halt(SweepError(f"The workers do not start: {causes[-1]}"))

    async def close(self) -> None:
        """Free the groups' resources, which Ray would hold until the end of the job."""
        await self.halt(SweepError("The pool is closed."))
        for group in self._groups.values():
            _release(group)

    async def halt(self, error: Exception) -> None:
        """Stop the whole sweep."""
        self._halt = self._halt or Update(halt=error)
        for updates in self._updates.values():
            updates.put_nowait(self._halt)

    async def submit(self, job: Job) -> None:
        self._queue.put_nowait(_Task(job))

    async def collect(self, key: str) -> Update:
        """Wait for a trial's next news."""
        if self._halt and self._updates[key].empty():
            return self._halt
        update = await self._updates[key].get()
        if update.state != "running":
            del self._updates[key]
            self._verdicts.pop(key, None)
        return update

    async def decide(self, key: str, prune: bool) -> None:
        self._verdicts[key].put_nowait(prune)

    async def take(self, name: str, placement: PlacementGroup | None) -> Job | None:
        """The group's next job, or None if there is none just now."""
        if not (group := self._groups.get(name)):
            return None
        group.placement = placement
        self._recover(group, "Ray Train replaced them")  # only then does a group ask while it holds a job
        with suppress(TimeoutError):
            async with asyncio.timeout(_POLL_SECONDS):
                task = await self._queue.get()
            if name in self._groups and not group.task:
                group.task = task
                return task.job
            self._queue.put_nowait(task)
        return None

    async def report(self, name: str, key: str, update: Update) -> bool:
        """Pass news on to the driver. Returns whether the trial is pruned."""
        group = self._groups.get(name)
        if not group or not group.task or group.task.job.key != key:
            return False
        if update.epochs and update.epochs[-1].epoch > group.task.epoch:
            group.task.epoch, group.task.losses = update.epochs[-1].epoch, 0
        if update.state != "running":
            group.task = None
        self._updates[key].put_nowait(update)
        return update.awaits_verdict and await self._verdicts[key].get()

    async def agree(self, name: str, key: str, error: str) -> bool:
        """Whether all ranks raised this same error. If not, some are stuck in a collective and the group must go."""
        errors = self._groups.get(name, _Group()).errors[key]
        errors.append(error)
        with suppress(TimeoutError):
            async with asyncio.timeout(_AGREE_SECONDS):
                while len(errors) < self._layout.workers:
                    await asyncio.sleep(0.02)
        return errors == [error] * self._layout.workers

    async def _keep_alive(self, threads: ThreadPoolExecutor) -> str:
        failed_starts, cause = 0, ""
        while failed_starts < _START_ATTEMPTS and not self._halt:
            name = f"group-{uuid.uuid4().hex[:12]}"  # Ray Train would restore a run whose name it knows
            group = self._groups[name] = _Group()
            try:
                await asyncio.get_running_loop().run_in_executor(threads, self._fit, name)
            except Exception as error:
                cause = str(error).strip()
            del self._groups[name]
            _release(group)
            self._recover(group, cause)
            failed_starts = 0 if group.placement else failed_starts + 1
        return cause

    def _recover(self, group: _Group, cause: str) -> None:
        """Queue the job that a group lost, unless the job seems to be what kills its workers."""
        task, group.task = group.task, None
        if not task:
            return
        task.losses += 1
        if task.losses > self._retries:
            error = f"{cause}\nIts workers died {task.losses} time(s) in a row: killed, crashed or out of memory."
            update = Update(state="failed", error=error)
        else:
            update = Update(note="lost its workers, and will go on from its last epoch when others are free")
            self._queue.put_nowait(task)
        self._updates[task.job.key].put_nowait(update)

    def _fit(self, name: str) -> None:
        from ray.train import RunConfig, ScalingConfig

        workers, cpus, gpus = self._layout.workers, self._layout.cpus, self._layout.gpus
        # TorchTrainer's rendezvous listens on every interface and asks DNS for its peers' names. A file does neither.
        rendezvous = Path(self._scratch, f"{name}.ranks") if workers > 1 and self._layout.private and not gpus else None
        if workers > 1 and not rendezvous:
            from ray.train.torch import TorchTrainer as Trainer
        else:  # its base class, which opens no port and needs no PyTorch in the controller
            from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer as Trainer  # type: ignore[assignment]

        pool = ray.get_runtime_context().current_actor
        resources = {"CPU": cpus, "GPU": gpus} if gpus else {"CPU": cpus}
        Trainer(
            partial(_serve, rendezvous),
            train_loop_config={"pool": pool, "group": name, "site": self._site, "device": "cuda" if gpus else "cpu"},
            scaling_config=ScalingConfig(num_workers=workers, use_gpu=gpus > 0, resources_per_worker=resources),
            run_config=RunConfig(name=name, storage_path=self._scratch),
        ).fit()


@contextmanager
def open_pool(layout: Layout, groups: int, site: Site, retries: int, scratch: str) -> Iterator[str]:
    """Start the groups without waiting for them. Yields the name of the pool's actor."""
    name = f"wdc-pool-{uuid.uuid4().hex}"
    actor = ray.remote(Pool).options(name=name, num_cpus=0, scheduling_strategy=here(), max_concurrency=2**15)
    pool: Any = actor.remote(layout, site, retries, scratch)
    pool.run.remote(groups)
    try:
        yield name
    finally:
        with suppress(ray.exceptions.RayError):
            ray.get(pool.close.remote(), timeout=5)
        ray.kill(pool)


def _serve(rendezvous: Path | None, arguments: dict[str, Any]) -> None:
    import torch.distributed as dist  # only workers import PyTorch
    from ray.train import get_context

    from wdc.sweep.cluster.worker import Worker

    if rendezvous:
        rank, size = get_context().get_world_rank(), get_context().get_world_size()
        dist.init_process_group("gloo", rendezvous.as_uri(), rank=rank, world_size=size)
    Worker(**arguments).serve()


def _release(group: _Group) -> None:
    if group.placement:
        ray.util.remove_placement_group(group.placement)

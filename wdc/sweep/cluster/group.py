"""A Ray Train worker group that runs one trial after another, since starting it takes far longer than a short trial."""

import asyncio
import threading
import uuid
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import ray
from ray.util.placement_group import PlacementGroup

from wdc.errors import UserError
from wdc.sweep.cluster.connection import all_nodes_but, current_place, environment
from wdc.sweep.cluster.internals import data_parallel_trainer
from wdc.sweep.cluster.site import Site
from wdc.sweep.record.updates import Job, Steps, Update

_NEWS = -1  # the group's own box; each rank has the box of its number
_AGREE_SECONDS = 5.0
_TRAIN_SWITCHES = {
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "1",
    # It costs a process per group, to warn of what a checkpoint after every epoch covers anyway.
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
}


class Mail:
    """An actor with numbered queues. Ray Train has no way to send a message to its workers."""

    def __init__(self) -> None:
        self._boxes: dict[int, asyncio.Queue[Any]] = defaultdict(asyncio.Queue)

    async def put(self, message: Any, *boxes: int) -> None:
        for box in boxes:
            self._boxes[box].put_nowait(message)

    async def get(self, box: int, seconds: float | None = None) -> Any:
        with suppress(TimeoutError):
            return await asyncio.wait_for(self._boxes[box].get(), seconds)


class Group:
    """Its methods raise if a worker dies. Tune then discards this process, and the trial gets a new group."""

    def __init__(self, job: Job, site: Site) -> None:
        """Start workers that suit the job, and wait for them."""
        self._mail: Any = ray.remote(num_cpus=0)(Mail).remote()
        self._ranks = range(job.layout.workers)
        threading.Thread(target=self._fit, args=(job, site), daemon=True).start()
        places, placements = zip(*(self._news() for _ in self._ranks), strict=True)
        self.places = frozenset(places)
        self.placement: PlacementGroup = placements[0]

    def run(self, job: Job) -> Steps:
        self._mail.put.remote(job, *self._ranks)
        while (update := self._update()).state == "running":
            pruned = yield update
            if update.awaits_verdict:
                self._mail.put.remote(pruned, *self._ranks)
        if update.state == "failed":
            # Unless all ranks raised the same, the others are stuck in a collective.
            failures = [update]
            while len(failures) < len(self._ranks) and (other := self._update(_AGREE_SECONDS)):
                failures.append(other)
            agreed = [failure.error for failure in failures] == [update.error] * len(self._ranks)
            places = frozenset(place for failure in failures for place in failure.places)
            update = replace(update, places=places, spent=not agreed or any(failure.spent for failure in failures))
        yield update

    def close(self) -> None:
        """Free the workers' resources, which Ray would hold until the end of the job."""
        ray.util.remove_placement_group(self.placement)

    def _update(self, seconds: float | None = None) -> Any:
        if isinstance(news := self._news(seconds), tuple):
            raise RuntimeError("Ray Train replaced the workers.")
        return news

    def _news(self, seconds: float | None = None) -> Any:
        if isinstance(news := ray.get(self._mail.get.remote(_NEWS, seconds)), str):
            raise RuntimeError(news)
        return news

    def _fit(self, job: Job, site: Site) -> None:
        try:
            with environment(_TRAIN_SWITCHES):
                _trainer(job, site, self._mail).fit()
        except Exception as error:
            self._mail.put.remote(str(error).strip(), _NEWS)


def _trainer(job: Job, site: Site, mail: Any) -> Any:
    from ray.train import RunConfig, ScalingConfig

    workers, cpus, gpus = job.layout
    name = f"group-{uuid.uuid4().hex[:12]}"  # Ray Train would restore a run whose name it knows
    # TorchTrainer's rendezvous listens on every interface and asks DNS for its peers' names. A file does neither.
    rendezvous = Path(site.scratch, f"{name}.ranks") if site.private and not gpus else None
    if rendezvous:
        trainer = data_parallel_trainer()
    else:
        from ray.train.torch import TorchTrainer as trainer
    scaling = ScalingConfig(  # type: ignore[call-arg]  # the type checker sees Ray Train V1
        num_workers=workers,
        use_gpu=gpus > 0,
        resources_per_worker={"CPU": cpus, "GPU": gpus} if gpus else {"CPU": cpus},
        label_selector=all_nodes_but(job.avoided_nodes) or None,
    )
    run = RunConfig(name=name, storage_path=site.scratch)
    return trainer(partial(_serve, mail, site, rendezvous), scaling_config=scaling, run_config=run)


def _serve(mail: Any, site: Site, rendezvous: Path | None, _: object = None) -> None:
    """The life of a rank. Rank 0 speaks for the group, unless something goes wrong."""
    import torch.distributed as dist
    from ray.train import get_context

    rank, size = get_context().get_world_rank(), get_context().get_world_size()
    place = current_place()._replace(card=None)  # a group can be kept off a node, but not off a card
    ray.get(mail.put.remote((place, ray.util.get_current_placement_group()), _NEWS))
    if rendezvous:
        dist.init_process_group("gloo", rendezvous.as_uri(), rank=rank, world_size=size)
    worker = None
    while job := ray.get(mail.get.remote(rank)):
        try:
            worker = worker or site.worker()
        except UserError as error:
            mail.put.remote(Update(halt=error), _NEWS)
            continue
        steps, pruned = worker.run(job), None
        with suppress(StopIteration):
            while update := steps.send(pruned):
                if rank == 0 or update.error or update.halt:
                    ray.get(mail.put.remote(replace(update, places=frozenset([place] if update.error else [])), _NEWS))
                pruned = update.awaits_verdict and ray.get(mail.get.remote(rank))

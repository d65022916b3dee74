"""The process of a Tune trial. Tune reuses it, so the libraries and the data are loaded once."""

import time
from typing import TYPE_CHECKING, Any

from ray import tune

from wdc.errors import UserError
from wdc.sweep.cluster.connection import all_nodes_but, current_place
from wdc.sweep.cluster.group import Group
from wdc.sweep.cluster.site import Site
from wdc.sweep.record.updates import Job, Steps, Update

if TYPE_CHECKING:
    from wdc.sweep.cluster.worker import Worker

_IDLE_SECONDS = 0.05


class Trainable(tune.Trainable):
    """A step is an epoch, or the work before or after them. Further steps idle, until the scheduler stops them."""

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        """Tune gives a process to another trial only if their requests are equal."""
        job: Job = config["job"]
        if job.layout.workers == 1:
            bundle = {"CPU": job.layout.cpus, "GPU": job.layout.gpus}
            return tune.PlacementGroupFactory([bundle], bundle_label_selector=[all_nodes_but(job.avoided_nodes)])
        # Ray Train reserves a group's resources itself. These few bytes only tell one kind of group from another.
        on_the_driver = {"ray.io/node-id": current_place().node}
        return tune.PlacementGroupFactory([{"memory": 1 + config["kind"]}], bundle_label_selector=[on_the_driver])

    def setup(self, config: dict[str, Any], site: Site) -> None:  # type: ignore[override]
        self._site, self._spent = site, False
        self._worker: Worker | None = None
        self._group: Group | None = None
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._steps = self._run(new_config["job"])
        self._pruned: bool | None = None
        self.config = {}  # or every result would carry it
        return True

    def prune(self) -> None:
        """Have the next step store the model and end the trial. After Tune's own STOP there would be no such step."""
        self._pruned = True

    def step(self) -> dict[str, Any]:
        if self._spent:
            raise RuntimeError("These workers can run no further trial.")
        update = self._steps.send(self._pruned)
        self._spent = update.spent
        # The scheduler empties the list. Tune keeps each trial's last result, and this one holds the model.
        return {"news": [(update, self._group and self._group.placement)]}

    def cleanup(self) -> None:
        if self._group:
            self._group.close()

    def _run(self, job: Job) -> Steps:
        try:
            if job.layout.workers > 1:
                self._group = self._group or Group(job, self._site)
                yield Update(places=self._group.places)
                yield from self._group.run(job)
            elif not (yield Update(places=frozenset([current_place()]))):  # the driver may refuse this card
                self._worker = self._worker or self._site.worker()
                yield from self._worker.run(job)
        except UserError as error:
            yield Update(halt=error)
        while True:
            time.sleep(_IDLE_SECONDS)
            yield Update()

"""The private names of Ray that wdc uses. A failure here means that a release of Ray has moved one."""

import inspect
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from ray._private import node, parameter, ray_constants, services, worker
from ray.air.execution._internal.actor_manager import RayActorManager
from ray.air.execution._internal.tracked_actor import TrackedActor
from ray.air.execution._internal.tracked_actor_task import TrackedActorTask
from ray.exceptions import OutOfMemoryError
from ray.tune.execution.tune_controller import TrialRunnerWrapper, TuneController
from ray.tune.experiment import Trial

from wdc.sweep.cluster import internals


@pytest.mark.parametrize(
    ("caller", "use"),
    [
        (worker.init, "ray._private.parameter.RayParams("),
        (node.Node.__init__, "self.start_ray_processes()"),
        (node.Node.start_api_server, "ray._private.services.start_api_server("),
        (services.start_raylet, "ray._private.utils.get_dashboard_dependency_error()"),
        (services.get_node_ip_address, "ray_constants.ENABLE_RAY_CLUSTER"),
        (Trial.set_ray_actor, "self.temporary_state.ray_actor ="),
        (TrialRunnerWrapper.__init__, "self._tune_controller ="),
        (TuneController._cleanup_trials, "self._actor_manager.cleanup()"),
    ],
)
def test_ray_still_uses_the_name(caller, use):
    assert use in inspect.getsource(caller), f"Ray's {caller.__qualname__} has changed: update {internals.__name__}"


def test_no_other_file_reaches_into_ray_or_mlflow():
    private = re.compile(r"\b(ray|mlflow)[\w.]*(\._\w| import _)|ray\.train\.v2|mlflow\.(store|server)\b|unittest")
    package = Path(internals.__file__).parents[2]
    users = {path.relative_to(package).as_posix() for path in package.rglob("*.py") if private.search(path.read_text())}
    assert users == {"sweep/cluster/internals.py", "tracking/internals.py"}


def test_a_private_ray_gets_lean_parameters_and_later_ones_do_not():
    with internals.lean_local_start(print), internals.on_loopback():
        lean = parameter.RayParams()
        assert not ray_constants.ENABLE_RAY_CLUSTER
    assert (lean.dashboard_agent_listen_port, lean.no_monitor, lean.include_log_monitor) == (0, True, False)
    assert parameter.RayParams().dashboard_agent_listen_port == 52365


def test_a_kill_for_memory_reaches_tune_as_a_death_only_with_our_help():
    manager, heard = RayActorManager(SimpleNamespace(free_resources=lambda acquired_resource: None)), []
    task = TrackedActorTask(actor := TrackedActor(1), on_error=lambda _, error: heard.append(str(error)))
    manager._live_actors_to_ray_actors_resources[actor] = None, None
    with pytest.raises(RuntimeError, match="unexpected"):
        manager._actor_task_failed(task, OutOfMemoryError("low on memory"))
    with internals.deaths_as_trial_errors():
        manager._actor_task_failed(task, OutOfMemoryError("low on memory"))
    assert heard == ["low on memory"]


def test_the_plain_trainer_is_the_base_of_the_torch_one():
    from ray.train.torch import TorchTrainer

    assert internals.data_parallel_trainer() in TorchTrainer.__bases__

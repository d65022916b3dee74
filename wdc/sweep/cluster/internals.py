"""Every use of a name that Ray does not promise to keep. A test of each fails if a release moves it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from ray._private import node, parameter, ray_constants, services, utils
from ray.exceptions import RayActorError, RayError, RayTaskError


@contextmanager
def lean_local_start(meanwhile: Callable[[], None]) -> Iterator[None]:
    """Have `ray.init` call no outside address, take no fixed port and start no process that a sweep does not use.

    It calls `meanwhile` once its processes are launched, where it would sleep for a second or two.
    """
    launch = node.Node.start_ray_processes

    def launch_and_work(self: node.Node) -> None:
        launch(self)
        meanwhile()

    lean: dict[str, Any] = {"dashboard_agent_listen_port": 0, "no_monitor": True, "include_log_monitor": False}
    with ExitStack() as stack:
        stack.enter_context(_replaced(node.Node, "start_ray_processes", launch_and_work))
        stack.enter_context(_replaced(parameter, "RayParams", partial(parameter.RayParams, **lean)))
        # Even when it serves no page, the dashboard process asks cloud metadata services where it runs.
        stack.enter_context(_replaced(services, "start_api_server", lambda *args, **kwargs: (None, None)))
        # Ray's agent then starts no server and exports no metrics, which takes a second.
        stack.enter_context(_replaced(utils, "get_dashboard_dependency_error", ImportError))
        yield


def on_loopback() -> Any:
    """Listen on loopback, and probe no route for this node's address. Ray reads the switch for this on import."""
    return _replaced(ray_constants, "ENABLE_RAY_CLUSTER", False)


def deaths_as_trial_errors() -> Any:
    """Have Tune treat a process that Ray's memory monitor kills like any that dies. It would end the experiment."""
    from ray.air.execution._internal.actor_manager import RayActorManager

    failed = RayActorManager._actor_task_failed

    def failed_or_died(manager: Any, tracked_actor_task: Any, exception: Exception) -> None:
        if isinstance(exception, RayError) and not isinstance(exception, RayActorError | RayTaskError):
            exception = RayActorError(error_msg=str(exception))
        failed(manager, tracked_actor_task, exception)

    return _replaced(RayActorManager, "_actor_task_failed", failed_or_died)


def actor_of(tune_trial: Any) -> Any:
    return tune_trial.temporary_state.ray_actor


def end_actors(tune_controller: Any) -> None:
    """End an experiment's processes and free their resources. Tune would wait for epochs, or on Ctrl-C leak them."""
    tune_controller._tune_controller._actor_manager.cleanup()


def data_parallel_trainer() -> Any:
    """The base class of `TorchTrainer`, which opens no port and needs no PyTorch in its controller."""
    from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

    return DataParallelTrainer


@contextmanager
def _replaced(owner: object, name: str, value: object) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)

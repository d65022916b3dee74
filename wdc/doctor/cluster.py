"""The checks of a Ray cluster: those of one machine on every node, and whether the nodes fit together."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from wdc.doctor.finding import Finding, tried
from wdc.doctor.node import check_node, software
from wdc.errors import UserError
from wdc.files import home
from wdc.sweep.cluster.nodes import on_every_node
from wdc.sweep.cluster.site import Site, open_site
from wdc.sweep.record.checkpoints import Storage
from wdc.sweep.study.options import SweepConfig

_SECONDS = 600
_STORAGE_ADVICE = "Every node must read and write cluster.storage, and see your data at the same path."


def check_cluster(config: SweepConfig) -> dict[str, list[Finding]]:
    """The findings of each node, by its name."""
    with _site(config) as site:
        answers = on_every_node(partial(_check, site, software()), _SECONDS)
    findings = {}
    for node, answer in answers.items():
        if isinstance(answer, Exception):
            reason = str(answer).strip().splitlines()[-1]
            answer = [Finding("ray", "failed", reason, "Install the same wdc on the node, and see Ray's logs there.")]
        elif (usable := sum(each.check.startswith("gpu ") for each in answer)) != node.gpus:
            detail, advice = f"Ray offers {node.gpus} GPU(s), and PyTorch finds {usable}", "Correct Ray's --num-gpus."
            answer.append(Finding("ray", "failed" if node.gpus > usable else "warning", detail, advice))
        findings[node.name] = answer
    return findings


def check_storage(config: SweepConfig) -> Finding:
    """Whether this machine alone can use `cluster.storage`."""

    def attempt() -> str:
        with _site(config) as site:
            return _reach(site)

    return tried("checkpoints", attempt, _STORAGE_ADVICE)


@contextmanager
def _site(config: SweepConfig) -> Iterator[Site]:
    storage = Storage.at(config.cluster.storage or str(home()), f".doctor-{uuid.uuid4().hex}")
    try:
        with open_site(storage, [config]) as site:
            yield site
    finally:
        storage.keep_only([])


def _check(site: Site, drivers_software: str) -> list[Finding]:
    findings = [*check_node(), tried("checkpoints", partial(_reach, site), _STORAGE_ADVICE)]
    if software() != drivers_software:
        findings[0] = Finding("software", "warning", software(), f"Install what the head has: {drivers_software}.")
    return findings


def _reach(site: Site) -> str:
    if problem := site.problem():
        raise UserError(problem)
    site.storage.write(f"node-{uuid.uuid4().hex}", b"wdc")
    return f"{str(site.storage).rpartition('/')[0]} can be read and written"

"""`wdc doctor`."""

import argparse
import os
import socket
from dataclasses import asdict

from wdc.cli.output import add_settings, print_json
from wdc.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings(parser, "cluster.storage and data.source, to see that every node reaches them")


def run(arguments: argparse.Namespace) -> int:
    from wdc.settings import parse_assignments
    from wdc.sweep.study.options import SweepConfig

    config = SweepConfig.build(parse_assignments(arguments.settings))
    if unused := [name for name in config.given() if name != "cluster.storage" and not name.startswith("data.")]:
        raise UserError(f"{', '.join(unused)} has no effect on the checks. They take cluster.storage and data.source.")

    from wdc.doctor.node import check_node
    from wdc.doctor.records import check_records

    nodes, records = {}, check_records()
    if os.environ.get("RAY_ADDRESS", "local") not in ("", "local"):
        from wdc.doctor.cluster import check_cluster

        nodes = check_cluster(config)
    else:
        nodes[socket.gethostname()] = check_node()
        if config.cluster.storage:
            from wdc.doctor.cluster import check_storage

            records.append(check_storage(config))
    groups = [*nodes.items(), (None, records)]
    failures = sum(finding.status == "failed" for _, findings in groups for finding in findings)
    if arguments.json:
        checks = [{"node": node, **asdict(finding)} for node, findings in groups for finding in findings]
        print_json({"ok": not failures, "checks": checks})
        return int(failures > 0)
    for node, findings in groups:
        print(node or "Results")
        for finding in findings:
            print(f"  {finding.status:<8} {finding.check:<12} {finding.detail}")
            if finding.advice:
                print(f"{'':<24}{finding.advice}")
    print(f"\n{failures} check(s) failed." if failures else "\nNo check failed.")
    return int(failures > 0)

#!/usr/bin/env python
"""Measure wdc beside its peers. Each figure is a ratio within one run; run it on an otherwise idle machine."""

import argparse
import json
import sys
from contextlib import redirect_stdout
from importlib import import_module

# Each key is a function of that module, which returns its `ratio` and what that was made from.
KEYS = {
    "default_step_vs_plain": "steps",
    "step_vs_plain": "steps",
    "step_vs_compiled": "steps",
    "encoder_of_peak": "steps",
    "step_of_softmax": "steps",
    "bures_vs_pot": "kernels",
    "perturb_vs_best": "kernels",
    "corruptions_vs_best": "corruptions",
    "sweep_vs_tune": "sweeps",
    "sweep_of_bare": "sweeps",
    "two_groups_vs_one": "sweeps",
    "two_workers_vs_one": "steps",
    "study_vs_plain": "studies",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("keys", nargs="*", metavar="KEY", help=f"by default all of: {', '.join(KEYS)}")
    parser.add_argument("--json", action="store_true", help="print the ratios as one JSON object")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.keys) - set(KEYS):
        parser.error(f"unknown key {', '.join(unknown)}; choose from {', '.join(KEYS)}")
    ratios = {}
    for key in arguments.keys or KEYS:
        with redirect_stdout(sys.stderr):
            result = getattr(import_module(KEYS[key]), key)()
            print(key, json.dumps(result))
        ratios[key] = result["ratio"]
    print(json.dumps(ratios) if arguments.json else "\n".join(f"{key:<24}{ratio:.2f}" for key, ratio in ratios.items()))


if __name__ == "__main__":
    main()

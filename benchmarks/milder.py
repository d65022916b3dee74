"""What `perturb.train_milder` costs and gains, as a Markdown table of validation accuracies by severity.

python benchmarks/milder.py PRESET[,PRESET...] [--shares 0,0.2] [--seeds 0,1] [key=value ...]
"""

import argparse
import sys
import time
from itertools import product

import numpy as np
import torch

from wdc.config import Config
from wdc.data import Data, load_data
from wdc.figures.labels import markdown_table
from wdc.perturb import Perturbation
from wdc.settings import parse_assignments
from wdc.training import Trial
from wdc.training.feed import Feed

SEVERITIES = (1.0, 0.75, 0.5, 0.25, 0.0)
OBSERVATIONS = 5000  # a small validation set is drawn several times, to cut the noise


def accuracies(config: Config, data: Data) -> list[float]:
    trial, start = Trial(config, data), time.process_time()
    list(trial.epochs())
    model, found = trial.model.eval(), []
    batches = torch.arange(len(data.val), device=trial.device).split(128)
    for severity in SEVERITIES:
        feed = Feed(data.val, Perturbation.of(config.perturb, data.spec.modality, severity), 1, trial.device)
        draws = range(-(-OBSERVATIONS // len(feed)) if severity else 1)
        with torch.no_grad():
            hits = [model(feed.observe(b, draw)).logits.argmax(1) == feed.labels[b] for draw in draws for b in batches]
        found.append(100 * torch.cat(hits).double().mean().item())
    used = trial.config.perturb
    seconds = time.process_time() - start
    print(used.preset, used.train_milder, config.train.seed, np.round(found, 1), f"{seconds:.0f} s", file=sys.stderr)
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("presets", metavar="PRESET[,PRESET...]")
    parser.add_argument("settings", nargs="*", metavar="key=value")
    parser.add_argument("--shares", default="0,0.2", help="values of perturb.train_milder; default: %(default)s")
    parser.add_argument("--seeds", default="0", help="the mean over these is shown; default: %(default)s")
    arguments = parser.parse_intermixed_args()
    common = Config.build({"train.threads": 1}, parse_assignments(arguments.settings))
    data, rows = load_data(common.data), []
    for preset, share in product(arguments.presets.split(","), arguments.shares.split(",")):
        config = common.updated({"perturb.preset": preset, "perturb.train_milder": share})
        runs = [accuracies(config.updated({"train.seed": seed}), data) for seed in arguments.seeds.split(",")]
        rows.append([preset, share, *(f"{value:.1f}" for value in np.mean(runs, 0))])
    print(markdown_table(["preset", "train_milder", *(f"severity {each:g}" for each in SEVERITIES)], rows))

#!/usr/bin/env python
"""What the per-epoch bounds cost, as a share of training: python benchmarks/bounds.py [key=value ...]"""

import sys
from functools import partial

from timing import race, step_of

from wdc.config import Config
from wdc.data import load_data
from wdc.settings import parse_assignments
from wdc.training import Trial

if __name__ == "__main__":
    config = Config.build(parse_assignments(sys.argv[1:]))
    trial = Trial(config, load_data(config.data))
    step = race(15, step=step_of(trial))["step"]
    validate = partial(trial.evaluator.scores, trial.val)
    seconds = race(3, measured=partial(validate, config.bounds.inputs), bare=validate)
    share = (seconds["measured"] - seconds["bare"]) / (step * trial.steps_per_epoch + seconds["measured"])
    print(f"{share:.1%} of an epoch")

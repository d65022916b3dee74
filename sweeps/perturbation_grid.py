#!/usr/bin/env python
"""Presets × severities, with a search over the feature dimension, the critic and Σ in each cell.

It is declared in wdc/sweep/study/grid.py, since `wdc sweep` runs it too. To change it, copy that declaration.
"""

from wdc.cli.sweep import main
from wdc.sweep import PERTURBATION_GRID as sweep

if __name__ == "__main__":
    main(sweep)

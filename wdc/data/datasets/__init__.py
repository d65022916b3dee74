"""The data sets that wdc knows by name, and those that come from torch."""

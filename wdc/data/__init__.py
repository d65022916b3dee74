"""Data: from a name or a path to memory-mapped, labelled splits. Readers are imported only to fill the cache."""

from wdc.data.loading import load_data
from wdc.data.locating import locate
from wdc.data.types import Data, InputSpec, Split

__all__ = ["Data", "InputSpec", "Split", "load_data", "locate"]

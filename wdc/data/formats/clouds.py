"""Point clouds of any size, scale and offset, as [points, 3] in the unit sphere.

Every draw starts from one fixed seed, so the result depends on the shape alone: not on its file's name, its
format or its place in a data set.
"""

import numpy as np

# For each up axis, the rotation that takes it to z: the order of the old axes, and their signs.
_TURNS = {
    "z": ([0, 1, 2], [1, 1, 1]),
    "y": ([0, 2, 1], [1, -1, 1]),
    "x": ([2, 1, 0], [-1, 1, 1]),
    "-z": ([0, 1, 2], [1, -1, -1]),
    "-y": ([0, 2, 1], [1, 1, -1]),
    "-x": ([2, 1, 0], [1, 1, -1]),
}


def looks_like_cloud(array: np.ndarray) -> bool:
    """Tell [points, 3 or a few more] and [3, points] from a grey image, which is never so narrow."""
    if array.ndim != 2 or array.dtype in (np.uint8, bool):
        return False
    rows, columns = array.shape
    return min(rows, columns) < 8 or (columns <= 16 and rows > 8 * columns)


def upright_points(array: np.ndarray, up: str) -> np.ndarray:
    """[points, 3] in double precision, which surveyed coordinates need, and turned so that z is up."""
    if array.ndim == 2 and array.shape[0] <= 16 < array.shape[1]:
        array = array.T
    if array.ndim != 2 or array.shape[1] < 3 or not len(array):
        raise ValueError(f"a cloud is [points, 3], perhaps with further columns, but this is {array.shape}")
    order, signs = _TURNS[up]
    return np.ascontiguousarray(finite(array[:, :3].astype(np.float64))[:, order] * signs)


def prepare_cloud(points: np.ndarray, count: int) -> np.ndarray:
    """`count` of the points in random order, centred and scaled. Points repeat only if there are too few."""
    points = points[np.resize(np.random.default_rng(0).permutation(len(points)), count)]
    if (points == points[0]).all():
        raise ValueError("all its points are the same")
    points -= points.mean(axis=0)
    return (points / np.linalg.norm(points, axis=1).max()).astype(np.float32)


def finite(points: np.ndarray) -> np.ndarray:
    if not np.isfinite(points).all():
        wrong = np.flatnonzero(~np.isfinite(points).all(axis=1))
        raise ValueError(f"NaN or infinite coordinates in {len(wrong)} of its points, first in point {wrong[0] + 1}")
    return points


def check_count(promised: int, found: int, things: str) -> None:
    if found < promised:
        raise ValueError(f"it is cut short: it promises {promised:,} {things} and has {found:,}")

"""Point clouds and meshes of any size, scale and offset, as [points, 3] in the unit sphere.

Every draw starts from one fixed seed, so the result depends on the shape alone: not on its file's name, its
format or its place in a data set.
"""

from pathlib import Path
from typing import cast

import numpy as np

AUTOMATIC_POINTS = 1024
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


def prepare_cloud(array: np.ndarray, count: int, up: str = "z") -> np.ndarray:
    """`count` of the points in random order, centred and scaled. Points repeat only if there are too few."""
    if array.ndim == 2 and array.shape[0] <= 16 < array.shape[1]:
        array = array.T
    if array.ndim != 2 or array.shape[1] < 3 or not len(array):
        raise ValueError(f"a cloud is [points, 3], perhaps with further columns, but this is {array.shape}")
    points = _finite(array[:, :3].astype(np.float64))  # surveyed coordinates lose their detail in float32
    order, signs = _TURNS[up]
    points = np.ascontiguousarray(points[:, order] * signs)
    points = points[np.resize(np.random.default_rng(0).permutation(len(points)), count)]
    if (points == points[0]).all():
        raise ValueError("all its points are the same")
    points -= points.mean(axis=0)
    return (points / np.linalg.norm(points, axis=1).max()).astype(np.float32)


def read_geometry(path: Path, count: int) -> np.ndarray:
    """`count` points drawn by area from a mesh file, or the vertices of a file that has no faces."""
    import trimesh

    scene = trimesh.load_scene(path, file_type=path.suffix[1:].lower(), process=False, skip_materials=True)
    pieces = [piece for piece in scene.geometry.values() if len(piece.vertices)]
    if not pieces:
        raise ValueError("it holds no points or faces")
    vertices = _finite(np.concatenate([piece.vertices for piece in pieces]))
    meshes = [piece for piece in pieces if len(getattr(piece, "faces", ()))]
    if not meshes:
        return vertices
    mesh = cast(trimesh.Trimesh, meshes[0] if len(meshes) == 1 else trimesh.util.concatenate(meshes))
    if not mesh.area > 0:
        raise ValueError("its faces have no area")
    return trimesh.sample.sample_surface(mesh, count, seed=0)[0]


def _finite(points: np.ndarray) -> np.ndarray:
    if not np.isfinite(points).all():
        wrong = np.flatnonzero(~np.isfinite(points).all(axis=1))
        raise ValueError(f"NaN or infinite coordinates in {len(wrong)} of its points, first in point {wrong[0] + 1}")
    return points

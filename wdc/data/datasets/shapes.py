"""Synthetic solids, as points spread evenly over their surfaces.

Each is a profile turned about the z axis. Few sides give a box or a pyramid, and many a round solid. Proportions,
heading, tilt and taper are drawn per solid, so that neighbouring classes come close to each other.
"""

from collections.abc import Callable

import numpy as np

_POINTS = 2048
_ROUND = 24

Profile = np.ndarray | list[tuple[float, float]]
"""Corners as (radius, height)."""


def _arc(start: float, stop: float, radius: float = 1, centre: tuple[float, float] = (0, 0)) -> np.ndarray:
    angles = np.radians(np.linspace(start, stop, 13))
    return centre + radius * np.stack([np.cos(angles), np.sin(angles)], axis=1)


# For each class: its number of sides, and its profile for a proportion between 0 and 1.
SOLIDS: dict[str, tuple[int, Callable[[float], Profile]]] = {
    "box": (4, lambda t: [(0, -1), (0.8 + t, -1), (0.8 + t, 1), (0, 1)]),
    "capsule": (_ROUND, lambda t: np.vstack([_arc(-90, 0, 1, (0, -0.3 - t)), _arc(0, 90, 1, (0, 0.3 + t))])),
    "cone": (_ROUND, lambda t: [(0, -1), (0.7 + t, -1), (0, 1)]),
    "cup": (_ROUND, lambda t: [(0, -1), (0.6 + 0.6 * t, -1), (0.7 + 0.7 * t, 1)]),
    "cylinder": (_ROUND, lambda t: [(0, -1), (0.6 + 0.7 * t, -1), (0.6 + 0.7 * t, 1), (0, 1)]),
    "ellipsoid": (_ROUND, lambda t: _arc(-90, 90) * (1, 0.7 + 0.8 * t)),
    "octahedron": (4, lambda t: [(0, -1), (0.7 + 0.7 * t, 0), (0, 1)]),
    "prism": (6, lambda t: [(0, -1), (0.65 + 0.75 * t, -1), (0.65 + 0.75 * t, 1), (0, 1)]),
    "pyramid": (4, lambda t: [(0, -1), (0.9 + 1.2 * t, -1), (0, 1)]),
    "torus": (_ROUND, lambda t: _arc(0, 360, 0.25 + 0.5 * t, (1, 0))),
}


def draw_solid(name: str, seed: int) -> np.ndarray:
    """[2048, 3] points on one solid of a class."""
    rng = np.random.default_rng(seed)
    sides, profile = SOLIDS[name]
    radius, height = np.asarray(profile(rng.random()), dtype=float).T[:, :, None]
    radius = radius * (1 + rng.uniform(-0.1, 0.1) * height)
    angles = np.linspace(0, 2 * np.pi, sides + 1) + rng.uniform(0, 2 * np.pi)
    grid = np.stack(np.broadcast_arrays(radius * np.cos(angles), radius * np.sin(angles), height), axis=-1)
    grid = grid * rng.uniform(0.8, 1.25, size=3) @ _tilt(rng)
    a, b, c, d = grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]
    triangles = np.stack([(a, b, c), (a, c, d)], axis=1).reshape(3, -1, 3)
    areas = np.linalg.norm(np.cross(triangles[1] - triangles[0], triangles[2] - triangles[0]), axis=1)
    chosen = triangles[:, rng.choice(len(areas), _POINTS, p=areas / areas.sum())]
    points = np.einsum("nk,knd->nd", rng.dirichlet(np.ones(3), _POINTS), chosen)
    return (points + rng.normal(0, 0.01, points.shape)).astype(np.float32)


def _tilt(rng: np.random.Generator) -> np.ndarray:
    """A rotation of some ten degrees: the Cayley transform of a small skew matrix."""
    skew = np.cross(np.eye(3), rng.normal(0, 0.07, size=3))
    return np.linalg.solve(np.eye(3) - skew, np.eye(3) + skew)

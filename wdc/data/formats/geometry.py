"""Meshes and scans: OFF, PLY, OBJ, STL and GLB; LAS, LAZ and PCD. Coordinates keep the precision of their file."""

import re
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import trimesh

from wdc.data.formats.clouds import check_count, finite
from wdc.data.listing import suffix

_OFF_HEADER = re.compile(rb"\s*(?:\xef\xbb\xbf)?[STCN]*OFF\s*(\d+)\s+(\d+)[^\n]*\n")
_PLY_HEADER = (
    b"ply\nformat ascii 1.0\nelement vertex %b\nproperty double x\nproperty double y\nproperty double z\n"
    b"element face %b\nproperty list int int vertex_indices\nend_header\n"
)


def read_geometry(path: Path, count: int) -> np.ndarray:
    """`count` points drawn by area from a mesh, or all the points of a file that has no faces."""
    if suffix(path) in (".las", ".laz"):
        import laspy

        with laspy.open(path) as file:
            check_count(file.header.point_count, len(points := file.read().xyz), "points")
        return points
    if suffix(path) == ".pcd":
        from pypcd4 import PointCloud

        cloud = PointCloud.from_path(path)
        check_count(cloud.metadata.points, len(points := cloud.numpy(("x", "y", "z"))), "points")
        return points[~np.isnan(points).any(axis=1)]  # the format marks a ray that hit nothing with NaN
    if not (pieces := [piece for piece in _pieces(path) if len(piece.vertices)]):
        raise ValueError("it holds no points or faces")
    vertices = finite(np.concatenate([piece.vertices for piece in pieces]))
    if not (meshes := [piece for piece in pieces if len(getattr(piece, "faces", ()))]):
        return vertices
    mesh: Any = meshes[0] if len(meshes) == 1 else trimesh.util.concatenate(meshes)
    if not mesh.area > 0:
        raise ValueError("its faces have no area")
    return trimesh.sample.sample_surface(mesh, count, seed=0)[0]


def _pieces(path: Path) -> list[Any]:
    kind, content = suffix(path)[1:], path.read_bytes()
    if kind == "off":
        kind, content = "ply", _off_as_ply(content)
    elif kind == "obj" and re.search(rb"\nf [^\n]*-\d", content):
        content = _with_absolute_indices(content)
    elif kind == "ply":  # PCL declares an element of faces that has no properties
        content = re.sub(rb"element face 0\r?\n(?=element|end_header)", b"", content[:4096], count=1) + content[4096:]
    try:
        scene = trimesh.load_scene(BytesIO(content), file_type=kind, process=False, skip_materials=True)
    except ValueError:
        if kind != "ply" or b"format binary" not in content[:100]:
            raise
        return [_uneven_ply(content)]
    for piece in scene.geometry.values():
        for name, element in piece.metadata.get("_ply_raw", {}).items():
            if isinstance(columns := element.get("data"), dict) and columns:
                check_count(element["length"], min(map(len, columns.values())), f"{name} lines")
    return list(scene.dump() if kind == "glb" else scene.geometry.values())  # only GLB moves its parts into place


def _off_as_ply(content: bytes) -> bytes:
    """OFF has the body of a text PLY file, in which trimesh takes faces of any size."""
    content = re.sub(rb"#[^\n]*", b"", content)
    if not (header := _OFF_HEADER.match(content)):
        raise ValueError("it does not start as an OFF file does")
    lines = list(filter(bytes.strip, content[header.end() :].splitlines()))
    check_count(int(header[1]), len(lines), "vertices")
    check_count(int(header[2]), len(lines) - int(header[1]), "faces")
    return _PLY_HEADER % header.groups() + b"\n".join(lines)


def _with_absolute_indices(content: bytes) -> bytes:
    """An OBJ face may count back from the last vertex so far, where trimesh would count from the file's last."""
    lines, vertices = content.splitlines(), 0
    for at, line in enumerate(lines):
        kind, *corners = line.split(b"#")[0].split() or [b""]
        vertices += kind == b"v"
        if kind == b"f":
            indices = (int(corner.partition(b"/")[0]) for corner in corners)
            lines[at] = b"f " + b" ".join(b"%d" % (index + (vertices + 1) * (index < 0)) for index in indices)
    return b"\n".join(lines)


def _uneven_ply(content: bytes) -> trimesh.Trimesh:
    """trimesh needs a binary file's faces to have one size, and nothing after them. meshio does not."""
    import meshio

    try:
        mesh = meshio.ply.read(BytesIO(content))
    except (ValueError, IndexError, meshio.ReadError) as error:
        raise ValueError("the file is damaged or cut short") from error
    polygons = [face for block in mesh.cells for face in block.data]
    found = {b"vertex": len(mesh.points), b"face": len(polygons)}
    for name, promised in re.findall(rb"element (vertex|face) (\d+)", content.partition(b"end_header")[0]):
        check_count(int(promised), found[name], f"{name.decode()} records")
    return trimesh.Trimesh(mesh.points, trimesh.geometry.triangulate_quads(polygons), process=False)

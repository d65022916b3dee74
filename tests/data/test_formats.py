"""No channel, bit, sign or digit of a file is lost, and a damaged file is named."""

import base64
import struct

import imagecodecs
import laspy
import numpy as np
import pytest
import tifffile
import trimesh
from pypcd4 import Encoding, PointCloud

from wdc.data import InputSpec, prepare, read_inputs
from wdc.data.formats.reading import read
from wdc.errors import UserError

RNG = np.random.default_rng(0)
DEEP = RNG.integers(0, 4096, (9, 10, 5)).astype(np.uint16)
POINTS = RNG.normal(size=(40, 3)).round(3)
SURVEYED = POINTS + np.array([500_000, 4_000_000, 100])
IMAGE, CLOUD = InputSpec("image", (3, 9, 10), lossless=True), InputSpec("cloud", (4000, 3))
# A pentagon of area 3 at height 0, a square of area 1 at height 1, and a triangle of area 2 at height 2.
CORNERS = [(0, 0, 0), (2, 0, 0), (2, 1, 0), (1, 2, 0), (0, 1, 0), (0, 0, 1), (1, 0, 1), (1, 1, 1), (0, 1, 1)]
CORNERS += [(0, 0, 2), (2, 0, 2), (0, 2, 2)]
FACES = [range(5), range(5, 9), range(9, 12)]
# Red beside blue. The installed decoder cannot encode.
HEIC = """
AAAAHGZ0eXBoZWljAAAAAG1pZjFoZWljbWlhZgAAAXxtZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAAAAAAAAAAAAAAACJpbG9jAAAAAERA
AAEAAQAAAAABoAABAAAAAAAAAI8AAAAjaWluZgAAAAAAAQAAABVpbmZlAgAAAAABAABodmMxAAAAAA5waXRtAAAAAAABAAAA/GlwcnAAAADcaXBjbwAA
AHVodmNDAQNwAAAAkAAAAAAAHvAA/P34+AAADwNgAAEAGEABDAH//wNwAAADAJAAAAMAAAMAHroCQGEAAQApQgEBA3AAAAMAkAAAAwAAAwAeoCCBBZbq
rprm4CGgwIAAAAyAAAADAIRiAAEABkQBwXPBiQAAABNjb2xybmNseAABAA0ABoAAAAAUaXNwZQAAAAAAAABAAAAAQAAAAChjbGFwAAAAIAAAAAEAAAAQ
AAAAAf///+AAAAAC////0AAAAAIAAAAQcGl4aQAAAAADCAgIAAAAGGlwbWEAAAAAAAAAAQABBYECAwWEAAAAl21kYXQAAACLKAGvEyGclgj1JyL//2q6
n/rQWf9v93Rf/Rtj78dnL/xcianG9MLo4I2r/ossSUz+zOl1rwPGqz3AqVo6vSar2ishRfwm0eQJKD1QqqZRQqluraJ4b5F6o6K6sQOik/N7/iwGy37G
y4MqBhZoodjrTEPSuBr7/ZxV3V0wb90n5vf8WCG5IPBBr5Ha0A==
"""


def text(rows, start=""):
    return "".join(start + " ".join(map(str, row)) + "\n" for row in rows)


def ply(encoding, faces, more=""):
    properties = "".join(f"property float {axis}\n" for axis in "xyz")
    header = f"ply\nformat {encoding} 1.0\nelement vertex 12\n{properties}element face {len(faces)}\n"
    header += "property list uchar int vertex_indices\n" * bool(faces) + f"{more}end_header\n"
    if encoding == "ascii":
        return (header + text(CORNERS) + text((len(face), *face) for face in faces)).encode()
    body = b"".join(struct.pack(f"<B{len(face)}i", len(face), *face) for face in faces)
    return header.encode() + np.array(CORNERS, "<f4").tobytes() + body


OFF = "OFF\n# a comment\n12 3 0\n" + text(CORNERS) + text((len(face), *face) for face in FACES)
MESHES = {
    "text.ply": ply("ascii", FACES),
    "binary.ply": ply("binary_little_endian", FACES),
    "newline.ply": ply("binary_little_endian", [(0, 1, 2), (0, 2, 3), (0, 3, 4), (5, 6, 7), (5, 7, 8), FACES[2]])
    + b"\n",
    "mixed.off": OFF.encode(),
    "relative.obj": "".join(
        text((CORNERS[at] for at in face), "v ") + text([range(-len(face), 0)], "f ") for face in FACES
    ).encode(),
}


@pytest.mark.parametrize(
    ("stored", "options", "expected"),
    [
        (DEEP[..., :3], {"photometric": "rgb", "compression": "lzw"}, DEEP[..., :3]),
        (DEEP[..., :3].transpose(2, 0, 1), {"photometric": "rgb", "planarconfig": "separate"}, DEEP[..., :3]),
        (DEEP[..., :3].transpose(2, 0, 1), {"photometric": "minisblack"}, DEEP[..., :3]),
        (DEEP[..., :3] / 7, {"photometric": "rgb"}, DEEP[..., :3] / 7),
        (DEEP, {"photometric": "minisblack", "planarconfig": "contig"}, DEEP),
        (DEEP[..., :4].astype("u1"), {"photometric": "rgb", "extrasamples": [0]}, DEEP[..., :4].astype("u1")),
        (DEEP[..., :4] * [1, 1, 1, 0], {"photometric": "rgb", "extrasamples": [2]}, np.full((9, 10, 3), 65535)),
        (DEEP[..., 0], {"photometric": "miniswhite"}, 65535 - DEEP[..., :1]),
        (DEEP[..., 0].astype("i1"), {}, DEEP[..., :1].astype("i1")),
        (DEEP[..., 0].astype("i2") - 900, {"byteorder": ">"}, DEEP[..., :1] - 900.0),
        (np.rot90(DEEP[..., 0]), {"extratags": [(274, "H", 1, 6)]}, DEEP[..., :1]),
        (DEEP[..., 0].astype("u1"), {"compression": "lerc"}, DEEP[..., :1].astype("u1")),
        (DEEP[..., 0].astype("u1") // 4, {"bitspersample": 6}, DEEP[..., :1].astype("u1") // 4),
        (
            DEEP[..., 0],
            {"colormap": np.arange(65536, dtype="u2") * np.uint16([[1], [2], [3]])},
            DEEP[..., :1] * [1, 2, 3],
        ),
    ],
    ids=[
        "12-bit",
        "planar",
        "stack",
        "float",
        "bands",
        "infrared",
        "alpha",
        "inverted",
        "int8",
        "int16",
        "turned",
        "lerc",
        "6-bit",
        "palette",
    ],
)
def test_a_tiff_keeps_its_values(tmp_path, stored, options, expected):
    tifffile.imwrite(tmp_path / "a.tif", stored.astype("u2") if stored.dtype == int else stored, **options)
    assert np.array_equal(read(tmp_path / "a.tif", IMAGE), expected)


@pytest.mark.parametrize("name", ["a.png", "a.jp2", "a.ppm"])
def test_colour_keeps_sixteen_bits(tmp_path, name):
    pixels = np.ascontiguousarray(DEEP[..., :3])
    if name == "a.ppm":
        (tmp_path / name).write_bytes(b"P6 10 9 65535\n" + pixels.astype(">u2").tobytes())
    else:
        imagecodecs.imwrite(tmp_path / name, pixels)
    assert np.array_equal(read(tmp_path / name, IMAGE), pixels)


def test_a_heic_photograph_is_read(tmp_path):
    (tmp_path / "a.HEIC").write_bytes(base64.b64decode(HEIC))
    pixels = read(tmp_path / "a.HEIC", IMAGE)
    assert pixels.shape == (16, 32, 3)
    assert np.allclose(pixels[8, [4, 28]], [(200, 30, 30), (30, 30, 200)], atol=8)


@pytest.mark.parametrize(
    "change",
    [lambda v: v.astype("u2"), lambda v: v.astype("u2") * 16, lambda v: v.astype("i2") - 900, lambda v: v * 1e-4 - 3],
    ids=["dim", "12-bit", "signed", "float"],
)
def test_a_data_set_has_one_scale_which_prediction_shares(load, in_order, tmp_path, change):
    levels = RNG.integers(0, 256, (8, 9, 10, 4)) // np.arange(1, 9)[:, None, None, None]
    levels[0, 0, :2, 0] = 0, 255
    np.savez(tmp_path / "data.npz", x=change(levels), y=np.arange(8) % 2)
    data = load(tmp_path / "data.npz")
    inputs = in_order(data)[0]
    assert np.allclose(inputs, levels.transpose(0, 3, 1, 2) / 255, atol=1e-5)
    assert np.array_equal(prepare(change(levels)[-1], data.spec), inputs[-1])
    with pytest.raises(UserError, match="trained on"):
        prepare(change(levels)[-1] + 30_000, data.spec)


def test_a_format_1_model_keeps_its_scale_and_its_alpha():
    spec = InputSpec("image", (3, 9, 10))
    assert np.allclose(prepare(DEEP[..., :3], spec), DEEP[..., :3].transpose(2, 0, 1) / 65535)
    assert (prepare(np.zeros((9, 10, 4), np.uint8), spec) == 255).all()


@pytest.mark.parametrize("name", MESHES)
def test_faces_of_any_size_are_sampled_by_area(tmp_path, name):
    (tmp_path / name).write_bytes(MESHES[name])
    heights = read(tmp_path / name, CLOUD)[:, 2]
    assert [np.isclose(heights, level).mean() for level in range(3)] == pytest.approx([3 / 6, 1 / 6, 2 / 6], abs=0.03)


def test_the_parts_of_a_glb_are_moved_into_place(tmp_path):
    scene = trimesh.Scene(trimesh.creation.box())
    scene.add_geometry(trimesh.creation.box(), transform=trimesh.transformations.translation_matrix([9, 0, 0]))
    scene.export(tmp_path / "a.glb")
    assert (read(tmp_path / "a.glb", CLOUD)[:, 0] > 8).mean() == pytest.approx(0.5, abs=0.03)


def test_pcl_declares_faces_and_a_camera_but_has_points(tmp_path):
    content = ply("binary_little_endian", [], "element camera 1\nproperty float view_px\n") + bytes(4)
    (tmp_path / "a.ply").write_bytes(content)
    assert np.array_equal(read(tmp_path / "a.ply", CLOUD), CORNERS)


def write_scan(path):
    if path.suffix == ".pcd":
        cloud = PointCloud.from_points(SURVEYED, ("x", "y", "z"), [np.float64] * 3)
        cloud.save(path, Encoding(path.stem))
    elif path.suffix == ".npz":
        np.savez(path, normals=POINTS, xyz=SURVEYED)
    elif path.suffix == ".pts":
        path.write_text(f"15\n{text(SURVEYED[:15])}25\n{text(SURVEYED[15:])}")
    else:
        scan = laspy.create()
        scan.header.offsets, scan.header.scales = SURVEYED[0], np.full(3, 0.001)
        scan.x, scan.y, scan.z = SURVEYED.T
        scan.write(path)
    return path


SCANS = ["a.las", "a.laz", "ascii.pcd", "binary.pcd", "binary_compressed.pcd", "a.npz", "two_scans.pts"]


@pytest.mark.parametrize("name", SCANS)
def test_surveyed_coordinates_keep_their_precision(tmp_path, name):
    ((_, clouds),) = read_inputs([write_scan(tmp_path / name)], CLOUD)
    assert np.allclose(clouds[0], prepare(POINTS, CLOUD), atol=1e-5)


@pytest.mark.parametrize("name", [*SCANS, "text.ply", "binary.ply", "newline.ply", "mixed.off", "a.tif", "a.stl"])
def test_a_file_that_is_cut_short_is_named(tmp_path, name):
    path = tmp_path / name
    if name in MESHES:
        path.write_bytes(MESHES[name])
    elif name == "a.tif":
        tifffile.imwrite(path, DEEP[..., 0])
    elif name == "a.stl":
        trimesh.creation.box().export(path)
    else:
        write_scan(path)
    content = path.read_bytes()
    is_text = name in ("ascii.pcd", "two_scans.pts", "text.ply", "mixed.off")
    path.write_bytes(content[: content.rindex(b"\n", 0, -1) + 1] if is_text else content[:-14])
    with pytest.raises(UserError, match=name):
        list(read_inputs([path], IMAGE if name == "a.tif" else CLOUD))


@pytest.mark.parametrize(
    ("up", "angle", "axis"), [("y", -90, 0), ("-y", 90, 0), ("x", 90, 1), ("-x", -90, 1), ("-z", 180, 0)]
)
def test_the_up_axis_is_turned_to_z_without_mirroring(up, angle, axis):
    turned = POINTS @ trimesh.transformations.rotation_matrix(np.radians(angle), np.eye(3)[axis])[:3, :3].T
    assert np.allclose(prepare(turned, InputSpec("cloud", (4000, 3), up=up)), prepare(POINTS, CLOUD), atol=1e-6)


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("Normals:0,Normals:1,Normals:2,Points:0,Points:1,Points:2", None),
        ("nx,ny,nz,x,y,z", None),
        ("a,b,c,east,north,height", "east,north,height"),
        ("a,b,c,east,north,height", "4,5,6"),
    ],
)
def test_normals_are_not_taken_for_coordinates(tmp_path, header, columns):
    np.savetxt(path := tmp_path / "a.csv", np.hstack([POINTS[::-1], POINTS]), delimiter=",", header=header, comments="")
    assert np.array_equal(read(path, InputSpec("cloud", (40, 3), columns=columns)), POINTS)
    if columns:
        with pytest.raises(UserError, match=r"data.columns to those of a, b, c, east"):
            list(read_inputs([path], CLOUD))

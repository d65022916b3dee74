import numpy as np
import pandas as pd
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st

from wdc.data import InputSpec, prepare, read_inputs
from wdc.errors import UserError

SPEC = InputSpec("cloud", (64, 3))
POINTS = np.random.default_rng(0).normal(size=(30, 3)).round(3)
TABLE = pd.DataFrame(POINTS, columns=list("xyz"))


def read(path, spec=SPEC):
    return next(read_inputs([path], spec))[1][0]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(2, 300), st.floats(1e-2, 1e6), st.floats(-1e6, 1e6))
def test_any_count_scale_and_offset_gives_the_same_unit_cloud(count, scale, offset):
    points = np.random.default_rng(count).normal(size=(count, 3))
    cloud = prepare(points * scale + offset, SPEC)
    assert np.allclose(cloud, prepare(points, SPEC), atol=1e-5)
    assert np.allclose(cloud.mean(axis=0), 0, atol=1e-6)
    assert np.linalg.norm(cloud, axis=1).max() == pytest.approx(1, abs=1e-6)
    assert len(np.unique(cloud, axis=0)) == min(count, 64)


@pytest.mark.parametrize(
    "text",
    [
        TABLE.to_csv(index=False),
        TABLE.to_csv(),
        TABLE.to_csv(header=False),
        TABLE.set_axis(np.arange(30) * 7).to_csv(header=False),
        TABLE.to_csv(sep=" ", index_label=False),
        pd.DataFrame(POINTS).to_csv(),
        pd.DataFrame(POINTS).to_csv(index=False),
        TABLE[["z", "x", "y"]].to_csv(index=False),
        TABLE.assign(normal_x=1, name="p 1")[["name", "normal_x", "x", "y", "z"]].to_csv(index=False),
        TABLE[["y", "x", "z"]].to_csv(index=False, header=["Y (mm)", "X (mm)", "Z (mm)"], sep="\t"),
        TABLE[["y", "x", "z"]].to_csv(index=False, header=["//Y", "X", "Z"], sep=" "),
        TABLE.to_csv(index=False, decimal=","),
        TABLE.to_csv(index=False, decimal=",", sep=";"),
        TABLE.to_csv(index=False, decimal=",", sep=" ", header=False),
        TABLE.assign(red=255, green=0, blue=9).to_csv(index=False, header=False).replace(",", ", "),
        "\ufeffScan 3 of May 2020\r\n\r\n" + TABLE.to_csv(index=False).replace("\n", ",\r\n") + ",,,\r\n",
        "My scan,,\n,,\n" + TABLE.to_csv(index=False, header=False),
        "30\n" + TABLE.to_string(index=False, header=False) + "\n# the end\n",
    ],
    ids=lambda text: ascii(text[:24]),
)
def test_a_table_gives_its_points_however_it_was_saved(tmp_path, text):
    (tmp_path / "scan.CSV").write_bytes(text.encode())
    assert np.array_equal(read(tmp_path / "scan.CSV"), prepare(POINTS, SPEC))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"x,y,z\n1,2,3\n1,5,2,5,3,5\n", "decimal commas"),
        (b"1,5,2,5,3,5\n4,5,2,5,3,5\n", "add a header"),
        (b"x;y;z\n1,234;0.5;2\n1;2;3\n", "line 2: '1,234'"),
        (b"x,y,z\n1,2,3\n#DIV/0!,2,3\n", "line 3: '#DIV/0!'"),
        (b"n/a 2 3 4\n5.5 6 7 8\n", "line 1: 'n/a'"),
        (b"1 2 3\n4 5 6\n7 8\n", "line 3 ends"),
        (b"1 2\n4 5\n", "2 columns"),
        (b"x,y,z\n", "no line with three numbers"),
        ("1 2 3".encode("utf-16"), "UTF-8"),
    ],
)
def test_an_unclear_table_is_refused_with_its_cause(tmp_path, content, message):
    (tmp_path / "scan.txt").write_bytes(content)
    with pytest.raises(UserError, match=message):
        read(tmp_path / "scan.txt")


def test_binary_clouds_give_their_points(tmp_path):
    trimesh.PointCloud(POINTS).export(tmp_path / "scan.ply")
    np.save(tmp_path / "wide.npy", np.hstack([POINTS, POINTS[::-1]]))
    np.save(tmp_path / "channels_first.npy", np.hstack([POINTS, POINTS[::-1]]).T)
    np.save(tmp_path / "records.npy", TABLE.to_records())
    ((files, clouds),) = read_inputs([tmp_path], SPEC)
    assert len(files) == 4
    assert np.allclose(clouds, prepare(POINTS, SPEC), atol=1e-6)


@pytest.mark.parametrize("extension", ["off", "glued.off", "ply", "obj", "STL"])
def test_meshes_are_sampled_by_area(tmp_path, extension):
    path = tmp_path / f"box.{extension}"
    trimesh.creation.box((1, 1, 4)).export(path)
    if extension == "glued.off":
        path.write_text(path.read_text().replace("OFF\n", "OFF"))
    heights = read(path, InputSpec("cloud", (4000, 3)))[:, 2]
    on_the_ends = np.isclose(heights, heights.max()) | np.isclose(heights, heights.min())
    assert on_the_ends.mean() == pytest.approx(2 / 18, abs=0.02)


def test_polygons_and_all_objects_of_a_file_are_sampled(tmp_path):
    square = "v 0 0 {z}\nv 1 0 {z}\nv 1 1 {z}\nv 0 1 {z}\n"
    text = f"o a\nusemtl a\n{square.format(z=0)}f 1 2 3 4\no b\nusemtl b\n{square.format(z=1)}f 5 6 7 8\n"
    (tmp_path / "pair.obj").write_text(text)
    assert (read(tmp_path / "pair.obj", InputSpec("cloud", (2000, 3)))[:, 2] > 0).mean() == pytest.approx(0.5, abs=0.05)

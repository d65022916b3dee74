import json
from io import BytesIO

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from PIL import Image
from torch.utils.data import Subset, TensorDataset
from torchvision.datasets import ImageFolder

from wdc.data import examples, from_torch, prepare
from wdc.errors import UserError

IMAGES = np.random.default_rng(0).integers(0, 256, (12, 9, 10, 3), dtype=np.uint8)
STORED = IMAGES.transpose(0, 3, 1, 2)
CLOUDS = np.random.default_rng(0).normal(size=(12, 40, 3)).astype(np.float32)
LABELS = np.arange(12) % 2


def encoded(images):
    cells = []
    for image in images:
        Image.fromarray(image).save(file := BytesIO(), "png")
        cells.append({"bytes": file.getvalue(), "path": "gone.png"})
    return cells


def write_parquet(path, names=None, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    features = {"info": {"features": {"label": {"names": names, "_type": "ClassLabel"}}}}
    pq.write_table(pa.table(columns, metadata={"huggingface": json.dumps(features)} if names else None), path)
    return path


@pytest.mark.parametrize("column", ["img", "image"])
def test_hugging_face_shards(load, in_order, tmp_path, column, caplog):
    shards = {"train-00000-of-00002": slice(5), "train-00001-of-00002": slice(5, 11), "validation-0": slice(11, 12)}
    for name, rows in shards.items():
        columns = {column: encoded(IMAGES[rows]), "label": LABELS[rows]}
        write_parquet(tmp_path / "data/plain_text" / f"{name}.parquet", ["zebra", "ant"], **columns)
    for name in ("test", "unsupervised"):
        write_parquet(tmp_path / f"data/plain_text/{name}.parquet", img=encoded(IMAGES[:2]), label=[-1, -1])
    data = load(tmp_path / "data")
    inputs, names = in_order(data)
    assert np.array_equal(inputs, STORED)
    assert names == list(data.class_names) * 6 == ["zebra", "ant"] * 6
    assert list(data.val.rows) == [11]
    assert "test.parquet" in caplog.text
    assert "unsupervised.parquet" in caplog.text


def test_text_labels_and_clouds_of_differing_length(load, in_order, tmp_path):
    clouds = [cloud[: 20 + index] for index, cloud in enumerate(CLOUDS)]
    path = write_parquet(tmp_path / "all.parquet", points=[c.tolist() for c in clouds], Label=["é", "b"] * 6)
    data = load(path, points=32)
    inputs, names = in_order(data)
    assert np.array_equal(inputs, [prepare(cloud, data.spec) for cloud in clouds])
    assert names == ["é", "b"] * 6


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"img": encoded(IMAGES[:2]), "kind": [0, 1]}, "but has img, kind"),
        ({"img": encoded(IMAGES[:2]), "label": [0, None]}, "row 1: the label is missing"),
        ({"img": encoded(IMAGES[:2]), "label": [0, 2], "names": ["a", "b"]}, "row 1: the label is 2"),
        ({"img": encoded(IMAGES[:2]), "label": [0, 0.5]}, "0.5 is not a class"),
        ({"img": encoded(IMAGES[:2]), "label": [[0], [0, 1]]}, "one integer or text label"),
        ({"img": [None, {"bytes": b"?"}], "label": [0, 1]}, "(?s)row 0: the input is missing.*row 1: it is not an"),
    ],
)
def test_faults_in_parquet_are_named(load, tmp_path, columns, message):
    with pytest.raises(UserError, match=message):
        load(write_parquet(tmp_path / "data.parquet", **columns))


def test_two_copies_of_a_data_set_are_not_mixed(load, tmp_path):
    for copy in ("full", "cropped"):
        write_parquet(tmp_path / "data" / copy / "train.parquet", img=encoded(IMAGES), label=LABELS)
    with pytest.raises(UserError, match="more than one data set"):
        load(tmp_path / "data")


@pytest.mark.parametrize("name", ["a.parquet", "a.npz", "a.h5", "a.zip", "a.tar.gz", "a.png"])
def test_a_file_that_is_no_data_set_is_named(load, tmp_path, name):
    (tmp_path / name).write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(UserError, match=name):
        load(tmp_path / name)


@pytest.mark.parametrize(
    "arrays",
    [
        {"x": IMAGES, "y": LABELS, "extra": np.array([{}])},
        {"arr_0": STORED, "arr_1": LABELS.astype(float)},
        {"X": IMAGES.astype(np.float32), "Y": np.eye(2)[LABELS]},
        {"images": IMAGES / 255, "labels": LABELS.astype("S")},
        {"data": IMAGES, "label": 1 - LABELS, "class_names": ["1", "0"]},
        {"x_test": IMAGES[8:], "y_test": LABELS[8:], "x_train": IMAGES[:8], "y_train": LABELS[:8]},
        {"train_images": IMAGES[:8], "train_labels": LABELS[:8, None], "val_images": IMAGES[8:], "val_y": LABELS[8:]},
    ],
    ids=" ".join,
)
def test_npz_in_its_usual_forms(load, in_order, tmp_path, arrays):
    np.savez_compressed(tmp_path / "data.npz", **arrays)
    inputs, names = in_order(load(tmp_path / "data.npz"))
    assert np.allclose(inputs, STORED if inputs.dtype == np.uint8 else STORED / 255)
    assert names == ["0", "1"] * 6


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": IMAGES, "y": LABELS.astype(object)}, "never loaded"),
        ({"x": IMAGES, "y": LABELS[:5]}, r"y is \(5,\)"),
        ({"x": IMAGES.reshape(12, -1), "y": LABELS}, r"x is \(12, 270\)"),
        ({"x_train": IMAGES, "y_train": LABELS, "x_test": IMAGES}, "in pairs"),
        ({"x": IMAGES, "y": np.ones((12, 2))}, "exactly one label"),
        ({"x": np.zeros((1001, 8, 8)), "y": np.arange(1001)}, "limit is 1,000"),
        ({"x": IMAGES[:0], "y": LABELS[:0]}, "no examples"),
    ],
)
def test_faults_in_npz_are_named(load, tmp_path, arrays, message):
    np.savez(tmp_path / "data.npz", **arrays)
    with pytest.raises(UserError, match=message):
        load(tmp_path / "data.npz")


def test_too_many_examples_are_refused(load, tmp_path, monkeypatch):
    monkeypatch.setattr(examples, "MAX_EXAMPLES", 10)
    np.savez(tmp_path / "data.npz", x=IMAGES, y=LABELS)
    with pytest.raises(UserError, match="limit is 10"):
        load(tmp_path / "data.npz")


def test_modelnet_hdf5(load, in_order, tmp_path):
    (root := tmp_path / "modelnet40_ply_hdf5_2048").mkdir()
    (root / "shape_names.txt").write_text("airplane\r\nbathtub\r\n\r\n")
    (root / "train_files.txt").write_text("ply_data_train0.h5\n")
    for name, rows in {"train0": slice(4), "train1": slice(4, 9), "test0": slice(9, 12)}.items():
        with h5py.File(root / f"ply_data_{name}.h5", "w") as file:
            file.update(data=CLOUDS[rows], normal=-CLOUDS[rows], label=LABELS[rows, None].astype(np.uint8))
    data = load(root, points=16)
    inputs, names = in_order(data)
    assert np.array_equal(inputs, [prepare(cloud, data.spec) for cloud in CLOUDS])
    assert names == ["airplane", "bathtub"] * 6
    assert list(data.test.rows) == [9, 10, 11]


def test_a_torch_data_set_becomes_a_source(load, in_order):
    whole = TensorDataset(torch.from_numpy(STORED) / 255, torch.from_numpy(LABELS))
    arguments = Subset(whole, range(8)), Subset(whole, range(8, 12)), None, ["even", "odd"]
    data = load(path := from_torch(*arguments))
    inputs, names = in_order(data)
    assert np.allclose(inputs, STORED / 255)
    assert names == ["even", "odd"] * 6
    assert list(data.test.rows) == [8, 9, 10, 11]
    assert from_torch(*arguments) == path != from_torch(whole)


def test_an_image_folder_gives_the_same_through_torch(load, write_images):
    root = write_images({"cat": 4, "dog": 4})
    assert load(from_torch(Subset(ImageFolder(root), range(8)))).fingerprint == load(root).fingerprint


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        ([], "empty"),
        (list(CLOUDS), "Item 0"),
        ([(CLOUDS[0], [0, 1])], "one label"),
        ([(1, 0), (1, "a")], "all integers"),
    ],
)
def test_a_wrong_torch_data_set_is_refused(dataset, message):
    with pytest.raises(UserError, match=message):
        from_torch(dataset)

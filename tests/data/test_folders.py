import shutil
import unicodedata

import numpy as np
import pytest
import trimesh

from wdc.data import InputSpec
from wdc.errors import UserError


@pytest.mark.parametrize(
    "layout", ["{split}/{name}", "{name}/{split}", "wrapper/{split}/{name}/deeper", "seg_{split}/{name}"]
)
def test_a_class_missing_from_a_split_shifts_no_label(load, write_images, layout):
    counts = {("Train", "ant"): 5, ("Train", "bee"): 5, ("Train", "cow"): 5, ("test", "cow"): 2, ("valid", "bee"): 3}
    data = load(write_images({layout.format(split=split, name=name): n for (split, name), n in counts.items()}))
    assert data.class_names == ("ant", "bee", "cow")
    assert (len(data.train), list(data.val.labels), list(data.test.labels)) == (15, [1] * 3, [2] * 2)


def test_a_class_may_be_called_train(load, write_images):
    assert load(write_images({"bus": 4, "train": 4})).class_names == ("bus", "train")


def test_a_hundred_uneven_classes_keep_their_numbers(load, write_images):
    data = load(write_images({str(label): 1 if label else 30 for label in range(100)}))
    assert data.class_names == tuple(map(str, range(100)))
    assert set(data.train.labels) == set(range(100))


def test_names_and_litter_of_real_folders(load, write_images, caplog):
    root = write_images({"train/café au lait": 4, "train/tea": 4, unicodedata.normalize("NFD", "test/café au lait"): 1})
    (root / "train/tea/0.png").rename(root / "train/tea/my tëa.JPG")
    (root / "train/.ipynb_checkpoints").mkdir()
    (root / "train/tea/loop").symlink_to(root / "train/tea")
    for litter in ("README.md", "train/.DS_Store", "train/tea/._1.png", "train/tea/Thumbs.db"):
        (root / litter).write_text("litter")
    data = load(root)
    assert data.class_names == ("café au lait", "tea")
    assert (len(data.train.store), list(data.test.labels)) == (9, [0])
    assert not caplog.text


def test_what_is_left_out_is_named_on_every_opening(load, write_images, caplog):
    root = write_images({"train/a": 4, "train/b": 4, "test": 1})
    (root / "train/a/photo.raw").write_bytes(b"?")
    (root / "train/a/0.txt").write_text("a caption")
    load(root)
    caplog.clear()
    assert len(load(root).train.store) == 8
    assert all(name in caplog.text for name in ("photo.raw", "0.txt", "test/0.png"))


def test_all_faults_come_in_one_message(load, write_images):
    root = write_images({"train/a": 4, "train/b": 4, "train/void": 0, "test/A": 1})
    (root / "train/a/0.png").write_bytes((root / "train/a/0.png").read_bytes()[:200])
    (root / "train/a/1.png").write_bytes(b"")
    (root / "train/b/page.jpg").write_text("<html>")
    (root / "train/b/gone.png").symlink_to("nowhere")
    trimesh.creation.box().export(root / "train/b/box.stl")
    with pytest.raises(UserError) as caught:
        load(root)
    for expected in ("a/0.png", "1.png: the file is empty", "page.jpg", "gone.png", "box.stl", "void", "test/A"):
        assert expected in str(caught.value)


def test_meshes_and_clouds_mix_and_their_faults_are_named(load, tmp_path, rng):
    root = tmp_path / "data"
    for name in "ab":
        (root / name).mkdir(parents=True)
        trimesh.creation.box().export(root / name / "box.off")
        np.save(root / name / "scan.npy", rng.normal(size=(40, 6)))
        np.savetxt(root / name / "scan.xyz", rng.normal(size=(3000, 3)))
    assert load(root).spec == InputSpec("cloud", (1024, 3))
    (root / "a/hole.xyz").write_text("1 2 3\n4 nan 6\n")
    (root / "a/dot.xyz").write_text("1 2 3\n1 2 3\n")
    (root / "b/cut.off").write_text("OFF\n8 12 0\n0 0 0\n")
    np.save(root / "b/pickle.npy", np.array([{}]))
    with pytest.raises(UserError, match=r"(?s)dot.xyz: all its points.*hole.xyz: NaN.*point 2.*cut.off.*pickle.npy"):
        load(root)


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive_gives_what_its_folder_gives(load, write_images, tmp_path, kind):
    root = write_images({"a": 4, "b": 4})
    archive = shutil.make_archive(tmp_path / "packed", kind, tmp_path, "data")
    assert load(archive).fingerprint == load(root).fingerprint


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ({".": 3}, "no class folders"),
        ({"train": 3, "test": 3}, "no class folders"),
        ({"a": 0, "b": 0}, "hold no images"),
        ({"train/a": 3, "train/b": 3, "holdout/a": 3}, "looks like a split"),
    ],
)
def test_an_unclear_layout_is_refused(load, write_images, counts, message):
    with pytest.raises(UserError, match=message):
        load(write_images(counts))

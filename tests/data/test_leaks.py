"""No input is both trained on and scored without the user's knowing."""

import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.data.trees import found, write_tree
from wdc.config import DataConfig
from wdc.data import TrainedOn, examples, load_test_data, load_unseen
from wdc.data.splits import split_rows
from wdc.errors import UserError

PETS = "{cat,dog}/{0,1,2,3,4}.png"


@pytest.mark.parametrize("target", ["../../test/cat", "../../test", "../../test/cat/0.png", "..", "../..", "../../.."])
def test_a_link_to_another_split_or_a_parent_is_left_out_and_named(tmp_path, target):
    root = write_tree(tmp_path / "data", f"{{train,test}}/{PETS}")
    (root / "train/cat/link.png").symlink_to(target)
    splits, notes = found(root)
    assert splits == "train: 5 cat, 5 dog; test: 5 cat, 5 dog"
    assert "train/cat/link" in notes


def test_links_to_files_elsewhere_are_examples(tmp_path):
    write_tree(tmp_path, PETS)
    (tmp_path / "data").mkdir()
    for name in ("cat", "dog"):
        (tmp_path / "data" / name).symlink_to(tmp_path / name)
    assert found(tmp_path / "data") == ("train: 5 cat, 5 dog", "")


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 25), min_size=1, max_size=60), st.floats(0.05, 1), st.integers(0, 9))
def test_a_drawn_split_scores_no_copy_whatever_share_is_trained_on(contents, share, seed):
    digests = np.array(contents)
    labels, parts, config = np.arange(len(digests)) % 2, np.zeros(len(digests)), DataConfig(split_seed=seed)
    train, val, test = split_rows(labels, parts, config, digests)
    scored = [*digests[val], *digests[test]]
    assert len(scored) == len(set(scored) - set(digests[train]))
    assert {*scored, *digests[train]} == set(contents)
    _, *same = split_rows(labels, parts, config.updated({"train_fraction": share}), digests)
    assert list(map(list, same)) == [list(val), list(test)]


def test_copies_are_known_by_their_pixels_and_the_former_split_can_be_had(load, tmp_path, caplog):
    root = write_tree(tmp_path / "data", PETS)
    for file in list(root.glob("*/*")):
        file.with_suffix(".jpg").write_bytes(file.read_bytes() + b"other bytes")
    data = load(root)
    assert not np.isin(data.test.digests, data.seen).any()
    assert "Exact copies of other examples: 10" in caplog.text
    caplog.clear()
    former = load(root, group_copies=False)
    assert np.isin(former.test.digests, former.seen).any()
    assert "test inputs are exact copies" in caplog.text and "score none" not in caplog.text


def test_copies_in_the_users_split_are_kept_and_counted(load, tmp_path, caplog):
    root = write_tree(tmp_path / "data", f"{{train,val,test}}/{PETS}")
    shutil.copy(root / "train/cat/0.png", root / "test/cat/again.png")
    assert len(load(root).test) == 11
    assert "1 of the 11 test inputs are exact copies" in caplog.text


def test_a_format_1_model_keeps_the_split_of_a_folder_that_is_now_read_otherwise(load, tmp_path):
    root = write_tree(tmp_path / "data", PETS, "test/{0,1,2,3,4}.png")
    then = load(root, layout="folders", group_copies=False)
    config = DataConfig(source=str(root), group_copies=False)
    model = TrainedOn(config, replace(then.spec, lossless=False), then.class_names, then.fingerprint, None)
    assert (then.class_names, load(root).class_names) == (("cat", "dog", "test"), ("cat", "dog"))
    assert list(load_unseen(config, model).test.rows) == list(then.test.rows)


@pytest.mark.parametrize(("files", "count"), [(PETS, 10), (f"test/{PETS}", 10), ("{train,test}/{cat,dog}/0.png", 2)])
def test_an_outside_classifier_needs_no_training_split(tmp_path, files, count):
    assert len(load_test_data(DataConfig(source=str(write_tree(tmp_path / "data", files)))).test) == count


@pytest.mark.parametrize(("limit", "things"), [("MAX_EXAMPLES", "examples"), ("MAX_CLASSES", "classes")])
def test_an_archive_past_a_limit_is_not_unpacked(load, tmp_path, monkeypatch, limit, things):
    archive = shutil.make_archive(tmp_path / "packed", "zip", write_tree(tmp_path / "data", "{a,b,c,d}/0.png"))
    monkeypatch.setattr(examples, limit, 3)
    monkeypatch.delattr(zipfile.ZipFile, "extractall")
    with pytest.raises(UserError, match=f"4 {things}, and the limit is 3"):
        load(archive)

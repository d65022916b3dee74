import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_digits
from sklearn.linear_model import RidgeClassifier

from wdc.config import DataConfig
from wdc.data import InputSpec, locate
from wdc.data.examples import TEST, TRAIN, VAL
from wdc.data.splits import split_rows
from wdc.errors import UserError


def test_digits_are_scikit_learns_enlarged(load, in_order):
    data = load("digits")
    inputs, names = in_order(data)
    original = load_digits()
    assert data.spec == InputSpec("image", (1, 32, 32))
    assert inputs.dtype == np.uint8
    assert names == [str(label) for label in original.target]
    assert np.corrcoef(inputs.reshape(-1, 8, 4, 8, 4).mean(axis=(2, 4)).ravel(), original.images.ravel())[0, 1] > 0.98
    assert not data.train.store.flags.writeable
    assert data.train.rows.dtype == data.train.labels.dtype == np.int64


def test_a_named_data_set_keeps_its_test_split_for_a_trained_model(load):
    data = load("digits")
    assert load("digits", like=(data.spec, data.class_names)).fingerprint == data.fingerprint


def test_shapes_can_be_learned_but_not_from_crude_features(load):
    data = load("shapes", points=128)

    def features(split):
        return np.quantile(np.linalg.norm(split.store[split.rows, 0], axis=2), np.linspace(0, 1, 9), axis=1).T

    assert np.allclose(features(data.train)[:, -1], 1, atol=1e-6)
    model = RidgeClassifier().fit(features(data.train), data.train.labels)
    assert 0.25 < model.score(features(data.test), data.test.labels) < 0.9


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.integers(1, 60), min_size=2, max_size=8), st.floats(0.01, 0.5), st.floats(0.01, 1), st.integers(0, 9)
)
def test_splits_are_disjoint_and_stratified_and_train_on_every_class(counts, held_out, share, seed):
    labels = np.repeat(np.arange(len(counts)), counts)
    parts = np.full(len(labels), TRAIN)
    config = DataConfig(val_fraction=held_out, test_fraction=held_out, split_seed=seed)
    train, val, test = split_rows(labels, parts, config)
    assert sorted([*train, *val, *test]) == list(range(len(labels)))
    assert set(labels[train]) == set(labels)
    assert set(labels[val]) == {label for label, count in enumerate(counts) if count - sum(labels[test] == label) > 1}
    assert np.abs(np.bincount(labels[test], minlength=len(counts)) - held_out * np.array(counts)).max() <= 1

    fewer, same_val, same_test = split_rows(labels, parts, config.updated({"train_fraction": share}))
    assert set(fewer) <= set(train)
    assert set(labels[fewer]) == set(labels)
    assert (list(same_val), list(same_test)) == (list(val), list(test))


@pytest.mark.parametrize(("given_part", "place"), [(VAL, 1), (TEST, 2)])
def test_a_missing_split_comes_from_the_training_data(given_part, place):
    splits = split_rows(np.arange(60) % 2, np.repeat([TRAIN, given_part], [40, 20]), DataConfig())
    assert list(splits[place]) == list(range(40, 60))
    assert 0 < splits[3 - place].max() < 40


def test_a_trained_model_gets_its_own_form_and_labels(load, write_images):
    data = load(write_images({"cat": 2, "dog": 3}), like=(InputSpec("image", (1, 8, 10)), ("dog", "eel", "cat")))
    assert data.test.store.shape == (5, 1, 1, 8, 10)
    assert list(data.test.labels) == [2, 2, 0, 0, 0]
    assert len(data.train) == len(data.val) == 0


def test_a_test_split_alone_serves_only_a_trained_model(load, write_images):
    root = write_images({"test/cat": 2, "test/dog": 3})
    spec = InputSpec("image", (3, 12, 12))
    assert len(load(root, like=(spec, ("cat", "dog"))).test) == 5
    with pytest.raises(UserError, match="no training split"):
        load(root)
    with pytest.raises(UserError, match="does not know: dog"):
        load(root, like=(spec, ("cat", "eel")))
    with pytest.raises(UserError, match="not a point cloud"):
        load(root, like=(InputSpec("cloud", (64, 3)), ("cat", "dog")))


@pytest.mark.parametrize(("counts", "message"), [({"a": 9}, "at least two classes"), ({"a": 2, "b": 1}, "too few")])
def test_too_little_data_is_refused(load, write_images, counts, message):
    with pytest.raises(UserError, match=message):
        load(write_images(counts))


def test_locate_makes_paths_absolute_and_leaves_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cifar10").mkdir()
    assert locate(DataConfig(source="./cifar10")).source == str(tmp_path / "cifar10")
    located = locate(DataConfig(source="cifar10", archive="cifar10"))
    assert (located.source, located.archive) == ("cifar10", str(tmp_path / "cifar10"))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"source": "CIFAR-10"}, r"Did you mean cifar10\?"),
        ({"source": "./fotos"}, r"Did you mean .*/photos\?"),
        ({"source": "cifar10", "archive": "gone.tar"}, "data.archive=gone.tar"),
        ({"archive": "photos"}, "data.archive goes with"),
        ({"protocol": "clean"}, "cifar10-c only"),
    ],
)
def test_locate_names_the_mistake(tmp_path, monkeypatch, mistake, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "photos").mkdir()
    with pytest.raises(UserError, match=message):
        locate(DataConfig(**mistake))

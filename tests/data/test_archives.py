"""The named data sets, from small archives of the published layouts served on loopback."""

import pickle
import shutil
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import trimesh
from torchvision.datasets import CIFAR10, CIFAR100

from tests.data.cifar_copies import IMAGES, LABELS, md5, write_batches, write_corruptions
from wdc.data.datasets.cifar import CLASSES, CORRUPTIONS
from wdc.data.datasets.published import ARCHIVES
from wdc.errors import UserError

PUBLISHED = dict(ARCHIVES)


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    """The folder that stands in for every data set's server."""
    (folder := tmp_path / "site").mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        for name, archive in PUBLISHED.items():
            url = f"http://127.0.0.1:{server.server_port}/{archive.file_name}"
            monkeypatch.setitem(ARCHIVES, name, replace(archive, url=url))
        yield folder
        server.shutdown()


@pytest.fixture
def publish(tmp_path, site, monkeypatch):
    """Write a small copy of a data set, serve its archive, and return its folder."""

    def write(name):
        archive = ARCHIVES[name]
        (folder := tmp_path / "disk" / archive.folder).mkdir(parents=True)
        if name in ("cifar10", "cifar100"):
            write_batches(folder, CIFAR10 if name == "cifar10" else CIFAR100, monkeypatch)
        else:
            (write_corruptions if name == "cifar10-c" else write_meshes)(folder)
        stem, _, extension = archive.file_name.partition(".")
        packed = shutil.make_archive(site / stem, extension.replace("tar.gz", "gztar"), folder.parent, folder.name)
        monkeypatch.setitem(ARCHIVES, name, replace(archive, checksum=f"md5:{md5(packed)}"))
        return folder

    return write


def write_meshes(folder):
    (folder / "README.txt").write_text("About the data")
    for name in ("bed", "night_stand"):
        for index, split in enumerate(("train", "train", "train", "test")):
            (folder / name / split).mkdir(parents=True, exist_ok=True)
            (folder / name / ".DS_Store").write_text("litter")
            trimesh.creation.box((1, 2, 1 + index)).export(folder / name / split / f"{name}_{index}.off")


def test_the_cifar_entries_are_torchvisions():
    for archive, reader in ((PUBLISHED["cifar10"], CIFAR10), (PUBLISHED["cifar100"], CIFAR100)):
        assert (archive.url, archive.checksum) == (reader.url, f"md5:{reader.tgz_md5}")
        assert archive.folder == reader.base_folder


@pytest.mark.parametrize("name", ["cifar10", "cifar100"])
def test_cifar_is_downloaded_and_decoded(load, in_order, publish, name):
    publish(name)
    data = load(name)
    inputs, names = in_order(data)
    assert np.array_equal(inputs, IMAGES)
    assert names == list(CLASSES) * 4
    assert list(data.test.rows) == list(range(30, 40))


@pytest.mark.parametrize("name", ["cifar10", "cifar10-c", "modelnet10", "modelnet40"])
def test_a_copy_on_disk_serves_as_the_download_does(load, publish, site, tmp_path, name, caplog):
    folder = publish(name)
    fingerprint = load(name).fingerprint
    archive = (site / ARCHIVES[name].file_name).rename(tmp_path / f"renamed-{ARCHIVES[name].file_name}")
    for copy in (archive, folder, folder.parent):
        assert load(name, archive=str(copy)).fingerprint == fingerprint
    assert "Left out" not in caplog.text


def test_offline_the_message_says_what_to_put_where_and_that_works(load, publish, site, wdc_home, tmp_path):
    publish("modelnet10")
    archive = (site / "ModelNet10.zip").rename(tmp_path / "ModelNet10.zip")
    target = wdc_home / "cache" / "downloads" / "ModelNet10.zip"
    with pytest.raises(UserError, match=f"Download {ARCHIVES['modelnet10'].url} .* put it at {target}"):
        load("modelnet10")
    archive.rename(target)
    data = load("modelnet10")
    assert (data.class_names, list(data.test.labels)) == (("bed", "night_stand"), [0, 1])


def test_a_download_with_another_checksum_is_refused(load, site):
    (site / "ModelNet10.zip").write_text("a login page")
    with pytest.raises(UserError, match="checksum"):
        load("modelnet10")


def test_altered_batches_are_never_unpickled(load, publish, tmp_path):
    class Marker:
        def __reduce__(self):
            return Path.touch, (tmp_path / "unpickled",)

    folder = publish("cifar10")
    (folder / "data_batch_1").write_bytes(pickle.dumps(Marker()))
    with pytest.raises(UserError, match="differ from the published"):
        load("cifar10", archive=str(folder))
    assert not (tmp_path / "unpickled").exists()


def test_corruptions_are_split_by_source_image(load, publish):
    publish("cifar10-c")
    data = load("cifar10-c")
    seen = []
    for split in (data.train, data.val, data.test):
        image, corruption, severity = split.store[split.rows, :, :, 0, 0].T
        assert (image == image[0]).all()
        assert (np.arange(19) == corruption.T).all()
        assert (severity == 5).all()
        assert np.array_equal(split.labels, LABELS[image[0]])
        seen += list(image[0])
    assert sorted(seen) == list(range(40))


def test_the_clean_protocol_tests_each_corruption(load, publish, site):
    publish("cifar10")
    folder = publish("cifar10-c")
    for served in site.iterdir():
        served.unlink()
    data = load("cifar10-c", protocol="clean", archive=str(folder))
    assert np.array_equal(data.train.store[data.train.rows, 0], IMAGES[data.train.rows])
    assert tuple(data.extra_tests) == CORRUPTIONS
    fog = data.extra_tests["fog"]
    assert fog.store.shape == (40, 1, 3, 32, 32)
    assert (fog.store[:, 0, 1] == CORRUPTIONS.index("fog")).all()
    assert np.array_equal(fog.labels, LABELS)


def test_missing_corruptions_are_named(load, publish):
    folder = publish("cifar10-c")
    (folder / "fog.npy").unlink()
    with pytest.raises(UserError, match=r"fog\.npy"):
        load("cifar10-c", archive=str(folder))

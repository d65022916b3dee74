import shutil
import subprocess
import sys
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from wdc.data import cache, decoding
from wdc.errors import UserError


@pytest.fixture
def fills(monkeypatch):
    """The sources that have been decoded so far."""
    sources, decode = [], decoding.decode

    def counted(source, *rest):
        sources.append(source)
        time.sleep(0.05)  # lets rivals arrive while the lock is held
        decode(source, *rest)

    monkeypatch.setattr(decoding, "decode", counted)
    return sources


def run_python(code):
    prelude = "import os, sys; from wdc.config import DataConfig; from wdc.data import load_data\n"
    return subprocess.run([sys.executable, "-c", prelude + code], capture_output=True, text=True)


def test_rivals_fill_the_cache_once_and_a_trained_model_reuses_it(load, write_images, fills):
    root = write_images({"a": 4, "b": 4})
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(load, [root] * 4)
    load(root, like=(first.spec, first.class_names), split_seed=1)
    assert {other.fingerprint for other in others} == {first.fingerprint}
    assert len(fills) == 1


def test_a_changed_source_replaces_its_entry(load, write_images):
    root = write_images({"a": 4, "b": 4})
    before = load(root)
    Image.new("RGB", (12, 12), "red").save(root / "a" / "0.png")
    after = load(root)
    assert list(after.train.store[0, 0, :, 0, 0]) == [255, 0, 0]
    assert before.train.store[0].std() > 0, "a process that has the old entry open keeps it"
    assert after.fingerprint != before.fingerprint
    assert len(list(cache.cache_folder().rglob("store.npy"))) == 1


def test_the_fingerprint_follows_content_and_split_but_not_place(load, write_images, tmp_path):
    root = write_images({"a": 9, "b": 9})
    assert load(shutil.copytree(root, tmp_path / "copy")).fingerprint == load(root).fingerprint
    assert load(root, split_seed=1).fingerprint != load(root).fingerprint


def test_a_damaged_entry_is_filled_again(load, write_images):
    root = write_images({"a": 4, "b": 4})
    fingerprint = load(root).fingerprint
    (store,) = cache.cache_folder().rglob("store.npy")
    store.write_bytes(store.read_bytes()[:500])
    assert load(root).fingerprint == fingerprint


def test_a_process_that_dies_while_filling_blocks_nothing(load, write_images):
    root = write_images({"a": 4, "b": 4})
    assert run_python(f"os.fsync = lambda _: os._exit(9); load_data(DataConfig(source={str(root)!r}))").returncode == 9
    assert len(load(root).train.store) == 8
    assert len(list(cache.cache_folder().rglob("store.npy"))) == 1


def test_cached_data_opens_without_any_reader(load, write_images):
    root = write_images({"a": 4, "b": 4})
    load(root)
    modules = set(run_python(f"load_data(DataConfig(source={str(root)!r})); print(*sys.modules)").stdout.split())
    assert modules & {"numpy", "PIL", "pyarrow", "sklearn", "trimesh", "torch", "h5py", "pooch"} == {"numpy"}


def test_memory_does_not_grow_with_the_data(load, tmp_path):
    images = np.zeros((3000, 64, 64, 3), dtype=np.uint8)
    images[:, 0, 0, 0] = np.arange(3000) % 255
    np.savez_compressed(tmp_path / "data.npz", x=images, y=np.arange(len(images)) % 2)
    tracemalloc.start()
    try:
        data = load(tmp_path / "data.npz")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert data.train.store.nbytes == images.nbytes
    assert peak < images.nbytes / 4


def test_too_small_a_disk_is_named_before_decoding(load, write_images, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=100))
    with pytest.raises(UserError, match="larger disk"):
        load(write_images({"a": 4, "b": 4}))


def test_a_home_that_cannot_be_written_is_named(load, wdc_home):
    wdc_home.write_text("a file")
    with pytest.raises(UserError, match="WDC_HOME"):
        load("digits")

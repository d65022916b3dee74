"""wdc says what it understood."""

import numpy as np
import pytest
from PIL import Image

from tests.data.trees import write_tree


def test_inspect_shows_the_layout_the_counts_and_what_was_left_out(command, tmp_path):
    root = write_tree(tmp_path / "pets", "{train,test}/{cat,dog}/{0,1,2}.png", "extra/0.png")
    facts = command("inspect", root, "--json")
    assert (facts["layout"], facts["classes"], facts["shape"]) == ("class folders", ["cat", "dog"], [3, 8, 8])
    assert (facts["counts"], facts["drawn_splits"]) == ({"train": 4, "val": 2, "test": 6}, ["val"])
    assert not facts["resized"] and facts["value_range"] == [0, 255]
    shown = command("inspect", root, "data.image_size=16")
    assert all(part in shown for part in ("16×16, resized from 8×8", "val*", "extra/0.png"))
    assert "not a data set" in command("inspect", root / "extra/0.png", status=2)


@pytest.mark.parametrize(
    ("settings", "form"),
    [
        ({}, "64×64, resized from 240×320"),
        ({"max_side": 224}, "224×224, resized from 240×320"),
        ({"max_side": 512}, "240×320, with"),
    ],
)
def test_the_summary_has_two_lines_and_announces_resizing(load, tmp_path, settings, form):
    for index in range(6):
        (folder := tmp_path / "photos" / "ab"[index % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.full((240, 320, 3), 40 * index, np.uint8)).save(folder / f"{index}.jpg")
    data = load(tmp_path / "photos", **settings)
    first, second = data.summary.splitlines()
    assert first.startswith(f"photos (class folders): colour images of {form}")
    assert second == "2 classes (a, b): 2 to train on, 2 to validate and 2 to test."
    assert isinstance(data.train.store, np.memmap)

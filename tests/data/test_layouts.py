"""The layouts of well-known public data sets: each is read rightly, or refused with the way out."""

import json
import shutil

import h5py
import numpy as np
import pandas as pd
import pytest

from tests.data.trees import expand, found, lines, write_tree
from wdc.errors import UserError

PETS = "{cat,dog}/{0,1}.png"
ALL = "train: 2 cat, 2 dog"
TWO = f"{ALL}; test: 2 cat, 2 dog"
THREE = f"{ALL}; val: 2 cat, 2 dog; test: 2 cat, 2 dog"
HALVES = "train: 1 cat, 1 dog; test: 1 cat, 1 dog"
FLAT = "images/{a,b,c,d}.png"
ROWS = lines("{a,b}.png,cat", "{c,d}.png,dog")
HUB = "".join(json.dumps({"file_name": r[:5], "label": r[6:], "text": r}) + "\n" for r in ROWS.split())
HOT = lines("filename, cat, dog", "{a,b}.png, 1, 0", "{c,d}.png, 0, 1")
LISTS = {
    "modelnet40_train.txt": "cat_0\ndog_0\n",
    "modelnet40_test.txt": "cat_1\ndog_1\n",
    "modelnet40_shape_names.txt": "cat\ndog\n",
    "filelist.txt": lines("cat/cat_{0,1}.txt", "dog/dog_{0,1}.txt"),
}
MODELNET = ["cat/cat_{0,1}.txt", "dog/dog_{0,1}.txt", LISTS]

# For each kind: its files, what is found, and what must be named as left out.
READ = {
    "intel": ([f"seg_train/seg_train/{PETS}", f"seg_test/seg_test/{PETS}", "seg_pred/seg_pred/0.png"], TWO, "seg_pred"),
    "set names": ([f"dataset/{{training,test}}_set/{PETS}", "dataset/single_prediction/0.png"], TWO, "single_pred"),
    "any case": ([f"{{TRAIN,Validation,Testing}}/{PETS}"], THREE, ""),
    "camel case": ([f"{{TrainData,testImages}}/{PETS}"], TWO, ""),
    "numbered splits": ([f"{{train2017,val2017,test2017}}/{PETS}"], THREE, ""),
    "eval beside test": ([f"{{train,eval,test}}/{PETS}"], THREE, ""),
    "a second test": ([f"{{TRAIN,TEST,TEST_SIMPLE}}/{PETS}"], TWO, "TEST_SIMPLE"),
    "fruits": ([f"{{Training,Test}}/{PETS}", "test-multiple_fruits/0.png", "papers/0.png"], TWO, "multiple"),
    "images within splits": ([f"{{train,test}}/images/{PETS}"], TWO, ""),
    "splits within classes": (["{cat,dog}/{Training,test_set}/{0,1}.png"], TWO, ""),
    "test beside classes": ([PETS, "test/{0,1}.png"], ALL, "test/"),
    "test1 beside classes": ([PETS, "test1/{0,1}.png"], ALL, "test1/"),
    "test in a dummy class": ([f"train/{PETS}", "test/unknown/0.png"], ALL, "test/unknown"),
    "classes that sound like splits": (["{test_tube,train,bus}/0.png"], "train: 1 bus, 1 test_tube, 1 train", ""),
    "a copy inside itself": ([PETS, f"cells/{PETS}"], ALL, "cells/"),
    "a copy beside splits": ([f"{{.,chest_xray}}/{{train,val,test}}/{PETS}"], THREE, "chest_xray/"),
    "splits beside samples": ([f"archive/{{train,test}}/{PETS}", "samples/0.png"], TWO, "samples/"),
    "masks": (["{cat,dog}/{images,masks}/{0,1}.png"], ALL, "masks"),
    "captions": ([PETS, dict.fromkeys(expand("{cat,dog}/{0,1}.txt"), "a pet")], ALL, "0.txt"),
    "previews": (["{cat,dog}/points/{0,1}.pts", "{cat,dog}/seg_img/{0,1}.png"], ALL, "seg_img"),
    "a cloud an NPZ": (["{cat,dog}/{0,1}.npz"], ALL, ""),
    "a cloud a PCD": (["{cat,dog}/{0,1}.pcd"], ALL, ""),
    "a cloud a CSV": (["{train,test}/{cat,dog}/{0,1}.csv"], TWO, ""),
    "food-101": (
        [
            f"images/{PETS}",
            {"meta/train.txt": lines("{cat,dog}/0"), "meta/test.txt": lines("{cat,dog}/1")},
            {"meta/classes.txt": "cat\ndog\n", "meta/train.json": '{"cat": ["cat/0"], "dog": ["dog/0"]}'},
        ],
        HALVES,
        "",
    ),
    "modelnet's lists": (MODELNET, HALVES, "filelist.txt"),
    "lists with numbers": (
        [f"images/{PETS}", {"train.txt": "cat/0.png 0\ndog/0.png 1\n", "test.txt": "cat/1.png 0\ndog/1.png 1\n"}],
        HALVES,
        "",
    ),
    "lists as JSON": (
        [
            "{cat,dog}/points/{0,1}.pts",
            {"split/shuffled_train_file_list.json": '["shape_data/cat/0", "shape_data/dog/0"]'},
            {"split/shuffled_test_file_list.json": '["shape_data/cat/1", "shape_data/dog/1"]'},
        ],
        HALVES,
        "",
    ),
    "trainval beside its parts": (
        [
            "images/{a,b,c,d}.png",
            {"train.txt": "a cat\nc dog\n", "val.txt": "b cat\nd dog\n", "trainval.txt": "a cat\nc dog\nb cat\nd dog"},
        ],
        "train: 1 cat, 1 dog; val: 1 cat, 1 dog",
        "",
    ),
    "tiny imagenet": (
        [
            "train/{cat,dog}/images/{0,1}.JPEG",
            "{val,test}/images/{a,b}.JPEG",
            {"val/val_annotations.txt": "a.JPEG\tcat\t0\t1\t7\t7\nb.JPEG\tdog\t0\t0\t7\t7\n", "wnids.txt": "cat\ndog"},
            {f"train/{pet}/{pet}_boxes.txt": lines("{0,1}.JPEG\t0\t1\t7\t7") for pet in ("cat", "dog")},
        ],
        f"{ALL}; val: 1 cat, 1 dog",
        "test/images",
    ),
    "gtsrb": (
        [
            "Train/{0,1}/{a,b}.png",
            "{Test,Meta}/{0,1}.png",
            {"Train.csv": lines("Width,ClassId,Path", "8,0,Train/0/{a,b}.png", "9,1,Train/1/{a,b}.png")},
            {"Test.csv": "Width,ClassId,Path\n8,1,Test/0.png\n8,1,Test/1.png\n"},
        ],
        "train: 2 0, 2 1; test: 2 1",
        "Meta/",
    ),
    "csv": ([FLAT, {"labels.csv": f"file,label\n{ROWS}"}], ALL, ""),
    "csv without a header": ([FLAT, {"labels.csv": ROWS}], ALL, ""),
    "csv among its images": (["{a,b,c,d}.png", {"labels.csv": f"image,animal\n{ROWS}"}], ALL, ""),
    "tsv without extensions": ([FLAT, {"t.tsv": lines("breed\tid", "cat\t{a,b}", "dog\t{c,d}")}], ALL, ""),
    "numbers for names": (["train/{1,2,3,4}.png", {"t.csv": lines("id,label", "{1,2},cat", "{3,4},dog")}], ALL, ""),
    "classes like split words": (["{valid,invalid}/0.png"], "train: 1 invalid, 1 valid", ""),
    "years within classes": (["{cat,dog}/{2020,2021}/0.png"], ALL, ""),
    "masks in a folder of notes": (
        [FLAT, "annotations/trimaps/{a,b,c,d}.png", {"annotations/list.txt": lines("{a,b} cat", "{c,d} dog")}],
        ALL,
        "trimaps",
    ),
    "parts that each hold a class": (["part1/{a,b}.png", "part2/{c,d}.png", {"t.csv": ROWS}], ALL, ""),
    "flags": (
        [FLAT, {"t.csv": "f,cat,dog,is_train\na,True,False,1\nb,True,False,0\nc,False,True,1\nd,False,True,0"}],
        HALVES,
        "",
    ),
    "labels as floats": (
        [FLAT, {"t.csv": lines("id,label", "a,1", "b,1.0", "{c,d},1.200000e+01")}],
        "train: 2 1, 2 12",
        "",
    ),
    "a spreadsheet's csv": (
        [FLAT, {"labels.csv": f"\ufeffMy pets;\r\n;\r\nFile;Label\r\n{ROWS.replace(',', '; ')};\r\n"}],
        ALL,
        "",
    ),
    "kaggle": (
        [
            "train_images/{a,b,c,d}.png",
            "test_images/{e,f}.png",
            {"train.csv": f"id_code,diagnosis\n{ROWS}", "test.csv": "id_code\ne\nf\n"},
            {"sample_submission.csv": "id_code,diagnosis\ne,cat\nf,cat\n"},
        ],
        ALL,
        "test_images/",
    ),
    "chunks": (
        [
            "images_001/images/{a,c}.png",
            "images_002/images/{b,d}.png",
            {"Data_Entry.csv": f"Image Index,Finding\n{ROWS}"},
        ],
        ALL,
        "",
    ),
    "hub metadata": (
        ["{train,test}/{a,b,c,d}.png", dict.fromkeys(expand("{train,test}/metadata.jsonl"), HUB)],
        TWO,
        "",
    ),
    "one-hot": (
        ["{train,valid,test}/{a,b,c,d}.png", dict.fromkeys(expand("{train,valid,test}/_classes.csv"), HOT)],
        THREE,
        "",
    ),
    "a split column": (
        [FLAT, {"t.csv": "file,label,split\na.png,cat,train\nb.png,cat,Test\nc.png,dog,train\nd.png,dog,test"}],
        HALVES,
        "",
    ),
    "a table of clouds": (
        ["scans/{a,b,c,d}.txt", {"labels.csv": f"file,label\n{ROWS}".replace("png", "txt")}],
        ALL,
        "",
    ),
    "a table that agrees": ([PETS, {"t.csv": lines("file,label", "cat/{0,1}.png,0", "dog/{0,1}.png,1")}], ALL, ""),
}

# For each kind: its files and the refusal, and then the settings that settle it and what they give.
REFUSED = {
    "labels in file names": (["train/{cat,dog}.{0,1}.png", "test1/0.png"], "no class folders.*\n.*CSV table"),
    "chunks without a table": (["images_00{1,2}/{0,1}.png"], "do not look like classes"),
    "batches without a table": (["batch_{1,2}/{0,1}.png"], "do not look like classes"),
    "most in no class": ([PETS, "{a,b,c,d,e}.png"], "no class folder", {"layout": "folders"}, ALL),
    "splits of unknown names": (
        [f"{{lernen,probe}}/{PETS}"],
        "may be splits",
        {"layout": "folders"},
        "train: 4 lernen, 4 probe",
    ),
    "a class called test": (
        ["{control,test}/0.png"],
        "not look like",
        {"layout": "folders"},
        "train: 1 control, 1 test",
    ),
    "folds": (
        [
            PETS,
            {
                f"{name}.txt": lines(f"{{cat,dog}}/{at % 2}")
                for at, name in enumerate(["train1", "test1", "test2", "train2"])
            },
        ],
        "data.subset=2",
        {"subset": "2"},
        HALVES,
    ),
    "versions": ([f"{{color,grayscale}}/{PETS}"], "data.subset=color", {"subset": "color"}, ALL),
    "two sets of splits": ([f"{{a,b}}/{{train,test}}/{PETS}"], "data.subset=b", {"subset": "b"}, TWO),
    "a name fits two files": (["images_00{1,2}/{a,b,c,d}.png", {"t.csv": f"file,label\n{ROWS}"}], "may be .* or "),
    "a file is missing": ([FLAT, {"t.csv": f"file,label\n{ROWS}e.png,dog\n"}], "there is no file e.png"),
    "a file is not listed": (
        [FLAT, "images/e.png", {"t.csv": f"file,label\n{ROWS}"}],
        "(?s)only some.*images/e.png",
        {"layout": "table"},
        ALL,
    ),
    "two candidates for the label": (
        [FLAT, {"t.csv": lines("file,animal,sex", "{a,b}.png,cat,m", "{c,d}.png,dog,f")}],
        "data.label.*animal, sex",
        {"label": "animal"},
        ALL,
    ),
    "a label is missing": ([FLAT, {"t.csv": "file,label\n" + ROWS.replace("dog", "NaN", 1)}], "(?s)only some.*c.png"),
    "several labels": ([FLAT, {"t.csv": HOT.replace("a.png, 1, 0", "a.png, 1, 1")}], "several labels"),
    "two labels": ([FLAT, {"t.csv": f"file,label\n{ROWS}a.png,dog\n"}], "also labelled"),
    "two splits": ([PETS, {"train.txt": lines(PETS), "test.txt": "cat/0.png\n"}], "second split"),
    "an unknown split": ([FLAT, {"t.csv": "file,label,split\na.png,cat,later\n"}], "'later'"),
    "table against folders": (
        [PETS, {"t.csv": lines("file,label", "{cat,dog}/0.png,old", "{cat,dog}/1.png,young")}],
        "data.layout=table or data.layout=folders",
        {"layout": "table"},
        "train: 2 old, 2 young",
    ),
    "two sets of lists": (
        [*MODELNET, {"modelnet10_train.txt": "cat_0\n", "modelnet10_test.txt": "cat_1\n"}],
        "data.subset=modelnet10",
        {"subset": "modelnet40"},
        HALVES,
    ),
    "a class that is not UTF-8": (["{caf\udce9,tea}/0.png"], r"caf\\xe9 is not UTF-8"),
    "a label that is not UTF-8": ([FLAT, {"t.csv": "file,label\n" + ROWS.replace("cat", "caf\udce9")}], "not UTF-8"),
}


@pytest.mark.parametrize("kind", READ)
def test_a_published_layout_is_read(tmp_path, kind):
    files, expected, left_out = READ[kind]
    splits, notes = found(write_tree(tmp_path / "data", *files))
    assert splits == expected
    assert left_out in notes


@pytest.mark.parametrize("kind", REFUSED)
def test_an_unclear_layout_is_refused_with_the_way_out(tmp_path, kind):
    files, message, *settled = REFUSED[kind]
    with pytest.raises(UserError, match=message):
        found(root := write_tree(tmp_path / "data", *files))
    if settled:
        assert found(root, **settled[0])[0] == settled[1]


def test_a_users_table_names_files_anywhere_and_follows_their_changes(load, tmp_path):
    write_tree(tmp_path, "odd/{a,b,c,d,e,f,unused}.png")
    rows = lines("file,label", "../odd/{a,b,c}.png,cat", f"{tmp_path}/odd/{{d,e,f}}.png,dog")
    table = write_tree(tmp_path / "tables", {"mine.csv": rows}) / "mine.csv"
    assert found(table) == ("train: 3 cat, 3 dog", "")
    before = load(table).fingerprint
    shutil.copy(tmp_path / "odd/unused.png", tmp_path / "odd/a.png")
    assert load(table).fingerprint != before


@pytest.mark.parametrize(("inside", "kind"), [("", "zip"), ("{split}/", "zip"), ("{split}/", "gztar")])
def test_zipped_splits(tmp_path, inside, kind):
    for split in ("train", "test"):
        write_tree(tmp_path / split, inside.format(split=split) + PETS)
        shutil.make_archive(tmp_path / "hub/data" / split, kind, tmp_path / split)
    assert found(write_tree(tmp_path / "hub", {"README.md": "Pets"})) == (TWO, "")


@pytest.mark.parametrize("form", ["mnist", "label last", "no header", "one cell"])
def test_pixels_as_csv(load, in_order, rng, tmp_path, form):
    pixels, labels = rng.integers(0, 256, (12, 64)), np.arange(12) % 2
    table = pd.DataFrame(pixels).add_prefix("pixel")
    if form == "one cell":
        table = pd.DataFrame({"pixels": [" ".join(map(str, row)) for row in pixels]})
    table.insert(len(table.columns) * (form == "label last"), "label", labels)
    table.to_csv(tmp_path / "pixels.csv", index=False, header=form != "no header")
    inputs, names = in_order(load(tmp_path / "pixels.csv"))
    assert np.array_equal(inputs, pixels.reshape(12, 1, 8, 8))
    assert names == list(map(str, labels))


def test_unlabelled_pixels_are_left_out(rng, tmp_path):
    table = pd.DataFrame(rng.integers(0, 256, (4, 64))).add_prefix("pixel")
    write_tree(tmp_path / "data", {"train.csv": table.assign(label=["cat", "dog"] * 2).to_csv(index=False)})
    splits, notes = found(write_tree(tmp_path / "data", {"test.csv": table.to_csv(index=False)}))
    assert splits == ALL and "test.csv" in notes


def test_variants_in_array_files_are_never_merged(rng, tmp_path):
    (root := tmp_path / "data").mkdir()
    for name in expand("{training,test}_objectdataset{,_augmented25rot,_augmentedrot_scale75}.h5"):
        with h5py.File(root / name, "w") as file:
            file.update(data=rng.normal(size=(2, 20, 3)), label=[0, 1 + ("75" in name)])
    with pytest.raises(UserError, match=r"(?s)data.subset=objectdataset .*25rot.*scale75"):
        found(root)
    assert found(root, subset="objectdataset_augmentedrot_scale75")[0] == "train: 1 0, 1 2; test: 1 0, 1 2"
    with pytest.raises(UserError, match=r"data\.subset"):
        found(root, subset="objects")

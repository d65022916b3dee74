import pickle

import pytest

from wdc.config import Config, TrainConfig
from wdc.errors import UserError
from wdc.sweep import SweepRecord
from wdc.sweep.cluster.capacity import fit
from wdc.sweep.cluster.site import open_site
from wdc.sweep.record.checkpoints import Storage
from wdc.sweep.record.updates import Layout
from wdc.sweep.study.options import ClusterOptions

CPUS = {"CPU": 8, "memory": 2**36}
GPUS = CPUS | {"GPU": 2}
SWEEP = SweepRecord(name="s", key="key")


@pytest.mark.parametrize(
    ("train", "options", "nodes", "expected"),
    [
        ({}, {}, [CPUS], (Layout(1, 1, 0), 8, False)),
        ({}, {}, [CPUS | {"memory": 3 * 2**30}], (Layout(1, 1, 0), 2, False)),
        ({"workers": 3, "threads": 3}, {}, [CPUS, CPUS], (Layout(3, 3, 0), 1, False)),
        ({}, {}, [CPUS, GPUS], (Layout(1, 1, 1), 2, False)),
        ({"device": "cpu"}, {"concurrency": 3}, [GPUS], (Layout(1, 1, 0), 3, False)),
        ({}, {"gpus_per_worker": 0.4}, [GPUS], (Layout(1, 1, 0.4), 4, False)),
        ({"device": "cuda"}, {}, [{"memory": 2**33}], (Layout(1, 1, 1), 4, True)),
        ({"workers": 16}, {"autoscale": True, "concurrency": 9}, [CPUS], (Layout(16, 1, 0), 9, True)),
    ],
)
def test_a_sweep_is_fitted_to_the_nodes(train, options, nodes, expected):
    assert fit(TrainConfig(**train), ClusterOptions(**options), nodes) == expected


@pytest.mark.parametrize(
    ("train", "options", "message"),
    [
        ({"workers": 17}, {}, "do not fit"),
        ({"threads": 9}, {}, "do not fit"),
        ({}, {"concurrency": 17}, "do not fit"),
        ({"device": "cuda"}, {}, "0 GPU"),
        ({"device": "cpu"}, {"gpus_per_worker": 1}, "contradicts"),
        ({"workers": 2}, {"gpus_per_worker": 0.5}, "cannot share"),
    ],
)
def test_what_cannot_fit_is_refused(train, options, message):
    with pytest.raises(UserError, match=message):
        fit(TrainConfig(**train), ClusterOptions(**options), [CPUS, CPUS])


def test_a_sweep_keeps_its_recorded_device_unless_another_is_asked_for():
    def device(recorded, nodes, train=None, **options):
        return fit(TrainConfig(device=train), ClusterOptions(**options), nodes, recorded).layout.device

    assert (device("cpu", [GPUS]), device("cuda", [CPUS], autoscale=True)) == ("cpu", "cuda")
    assert (device("cpu", [GPUS], "cuda"), device("cpu", [GPUS], gpus_per_worker=0.5)) == ("cuda", "cuda")
    assert device("cuda", [CPUS], "cpu") == "cpu"
    with pytest.raises(UserError, match=r"Set train.device=cpu"):
        device("cuda", [CPUS])


@pytest.mark.parametrize("kind", ["folder", "s3"])
def test_storage_keeps_only_what_is_needed_and_shows_no_secret(kind, tmp_path, request):
    storage = Storage.of(SWEEP, request.getfixturevalue("s3_uri") if kind == "s3" else str(tmp_path / "a b%20#c"))
    for name, content in [("a", b"old"), ("a", b"new"), ("b", b"other")]:
        storage.write(name, content)
    storage.keep_only({"a"})
    elsewhere = pickle.loads(pickle.dumps(storage))
    assert (elsewhere.read("a"), elsewhere.read("b")) == (b"new", None)
    storage.keep_only(set())
    assert storage.read("a") is None
    assert "hunter2" not in str(storage)


def test_a_bad_uri_is_not_repeated():
    with pytest.raises(UserError, match="cannot be opened") as caught:
        Storage.of(SWEEP, "s4://key:hunter2@bucket/path")
    assert "hunter2" not in str(caught.value)


def test_a_node_that_lacks_the_data_or_the_storage_is_caught(tmp_path):
    (data := tmp_path / "data").mkdir()
    with open_site(Storage.of(SWEEP, str(tmp_path)), [Config.build({"data.source": data})]) as site:
        assert site.problem() is None
        data.rmdir()
        with pytest.raises(UserError, match="cannot see the data"):
            site.worker()
    assert "does not share" in site.problem()

import pytest

from wdc.tracking.store import Store


@pytest.mark.parametrize(
    ("uri", "name", "expected"),
    [
        ("databricks", "train", "/Shared/train"),
        ("databricks://profile", "/Users/me/train", "/Users/me/train"),
        ("http://127.0.0.1:5000", "train", "train"),
        (None, "train", "train"),
    ],
)
def test_only_databricks_gets_an_absolute_path_as_an_experiment_s_name(tmp_path, uri, name, expected):
    assert Store(tmp_path, uri).experiment_name(name) == expected

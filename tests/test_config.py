import pytest

from wdc.config import Config
from wdc.errors import UserError
from wdc.settings import parse_assignments, read_toml


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("train.epoch=3", "Did you mean train.epochs?"),
        ("severity=3", "Did you mean perturb.severity?"),
        ("perturb.preset=Crop42", "Did you mean crop24?"),
        ("critic.width=0", "critic.width=0 is out of range: it must be at least 1"),
        ("perturb.severity=nan", "perturb.severity=nan"),
        ("train.epochs=many", "train.epochs=many"),
        ("perturb.function=mine.py", "file.py:name"),
        ("crop24", "key=value"),
    ],
)
def test_a_mistake_is_named(assignment, message):
    with pytest.raises(UserError) as caught:
        Config.build(parse_assignments([assignment]))
    assert message in str(caught.value)


def test_a_rank_above_the_dimension_is_refused_before_any_data_is_read():
    with pytest.raises(UserError, match="nearest valid value is 7"):
        Config.build({"model.feature_dim": 8, "target.rank": 8, "target.family": "random"})


def test_later_layers_win_and_settings_survive_a_round_trip(tmp_path):
    (tmp_path / "a.toml").write_text("\ufeff[train]\r\nepochs = 3\r\nseconds = 9\r\n[data]\r\nsource = 'a b'\r\n")
    config = Config.build(read_toml(tmp_path / "a.toml"), {"train.seconds": "auto", "perturb.function": "a.py:f"})
    assert (config.train.epochs, config.train.seconds, config.data.source) == (3, None, "a b")
    assert Config.build(config.flat()) == config

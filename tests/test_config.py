import pytest

from wdc.config import Config
from wdc.errors import UserError
from wdc.metrics import METRICS, OBJECTIVES, uses_test_data
from wdc.roles import Role, marks_of
from wdc.settings import parse_assignments, read_toml
from wdc.sweep.study.options import SweepConfig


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


@pytest.mark.parametrize("name", SweepConfig.fields())
def test_every_setting_has_exactly_one_role(name):
    field = SweepConfig.fields()[name]
    assert len([fact for fact in field.metadata if isinstance(fact, Role)]) == 1
    marks = marks_of(field)
    assert {marks.belongs_to, marks.unfair_with} <= {None, *Config.fields()}


def test_metrics_name_real_settings_and_no_objective_reads_test_data():
    assert {name for metric in METRICS.values() for name in metric.moved_by} <= set(Config.fields())
    assert {"val/balanced_accuracy", "val/robust_accuracy"} <= set(OBJECTIVES)
    assert not any(map(uses_test_data, OBJECTIVES))


def test_a_changed_copy_remembers_what_was_given():
    config = Config.build({"train.epochs": 20, "train.lr": "auto"}).updated({"critic.width": 8})
    assert sorted(config.given()) == ["critic.width", "train.epochs"]

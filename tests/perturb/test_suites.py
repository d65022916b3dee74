import re
import subprocess
import sys

import pytest
import torch

from tests.training.toy import QUICK, random_data, trial
from wdc.config import Config
from wdc.config.presets import COMMON
from wdc.data import InputSpec
from wdc.errors import UserError
from wdc.perturb.suites import conditions, validation_conditions
from wdc.settings import read_toml
from wdc.training.feed import Feed
from wdc.training.preview import preview

COLOUR, GREY, CLOUD = InputSpec("image", (3, 32, 32)), InputSpec("image", (1, 8, 8)), InputSpec("cloud", (64, 3))


def suite(spec, words="severities", **perturb):
    return conditions(Config.build({"test.suite": words, "perturb": perturb}), spec)


def keys(*arguments, **perturb):
    return [each.key for each in suite(*arguments, **perturb)]


def fog(image, severity):
    return image * severity


def test_the_default_is_the_run_s_own_perturbation_at_three_severities():
    assert keys(COLOUR, preset="crop16") == ["crop16/0.5", "crop16/1", "crop16/1.5"]
    assert keys(CLOUD, preset="tilt", severity=0.2) == ["tilt/0.1", "tilt/0.2", "tilt/0.3"]
    assert keys(COLOUR, "severities@2", angle=10) == ["custom/2"]
    assert keys(COLOUR) == keys(COLOUR, preset="fog", severity=0) == keys(COLOUR, "none", preset="fog") == []


def test_the_named_suites_hold_what_suits_the_data():
    assert [len(keys(spec, "common")) for spec in (COLOUR, GREY, CLOUD)] == [75, 75, 35]
    assert [len(keys(spec, "presets")) for spec in (COLOUR, GREY, CLOUD)] == [24, 23, 15]
    assert keys(CLOUD, "common")[:5] == [f"stretch/{level}" for level in ("0.2", "0.4", "0.6", "0.8", "1")]
    for spec, count in ((COLOUR, 4), (GREY, 3), (CLOUD, 4)):
        names = {each.name for each in validation_conditions(spec)}
        assert len(names) == count and not names & set(COMMON[spec.modality])


def test_a_list_reads_alike_from_the_command_line_toml_and_python(tmp_path):
    words = ["fog", "snow@0.2/1", "fog+pixelate@.6", "fog@1"]
    (tmp_path / "a.toml").write_text(f"[test]\nsuite = {words}")
    for given in (words, " ".join(words), ",".join(words), read_toml(tmp_path / "a.toml")["test.suite"]):
        assert keys(COLOUR, given) == ["fog/1", "snow/0.2", "snow/1", "fog-then-pixelate/0.6"]


def test_a_name_means_one_perturbation_and_is_safe_as_a_metric():
    assert keys(COLOUR, "severities@1 crop24", preset="crop24") == ["crop24/1"]
    assert keys(COLOUR, "severities@1 crop24", preset="crop24", angle=5) == ["own-crop24/1", "crop24/1"]
    assert keys(COLOUR, "severities@1", function=fog) == ["own-fog/1"]
    for key in keys(COLOUR, preset="fog+rotate", function=lambda x, s: x, severity=1e-7):
        assert re.fullmatch(r"fog-then-rotate-then-lambda\w*/[\w.-]+", key)


def test_equal_perturbations_have_equal_definitions():
    def definition(words="severities@1", **perturb):
        return suite(COLOUR, words, **perturb)[0].definition

    assert definition("rotate@0.5") == definition(angle=90) == definition(preset="rotate", severity=0.5)
    assert definition("fog@0.3") == definition("severities@1.5", preset="fog", severity=0.2)
    assert definition("shuffle@0.5") == definition(cell=3)
    assert definition("fog@0") == "none"
    others = [definition(function=each) for each in (fog, lambda x, s: x, lambda x, s: -x)]
    others += [definition("fog+snow"), definition("snow+fog"), definition(function=fog, severity=2)]
    everything = others + [each.definition for each in suite(COLOUR, "presets common")]
    assert len(set(everything)) == len(everything)


def test_the_own_condition_gives_the_run_s_validation_inputs():
    data = random_data((3, 12, 12))
    run, positions = trial(QUICK, {"perturb.preset": "affine", "perturb.severity": 0.7}, data=data), torch.arange(8)
    own = conditions(run.config, data.spec)[1].perturbation
    assert torch.equal(Feed(data.val, own, 1, run.device).observe(positions), run.val.observe(positions))


@pytest.mark.parametrize(
    ("spec", "words", "perturb", "message"),
    [
        (COLOUR, "comon", {}, "Did you mean common?"),
        (COLOUR, "fog snwo@1", {}, "Did you mean snow?"),
        (COLOUR, "fog+common", {}, "cannot be part of a chain"),
        (COLOUR, "fog+", {}, "no suite or preset ''"),
        (COLOUR, "fog@0.2+snow", {}, "Write them last"),
        (COLOUR, "fog@nan", {}, "cannot read the severities"),
        (COLOUR, "fog@11", {}, "at most 10"),
        (COLOUR, "jitter", {}, "jitter does not apply to images"),
        (CLOUD, "tilt+fog", {}, "fog does not apply to clouds"),
        (GREY, "saturate", {}, "needs red, green and blue"),
        (GREY, "none", {"preset": "saturate"}, "needs red, green and blue"),
        (GREY, "none", {"preset": "saturate", "severity": 0, "train_severity": 1}, "needs red, green and blue"),
    ],
)
def test_a_mistake_is_refused(spec, words, perturb, message):
    with pytest.raises(UserError, match=re.escape(message)):
        suite(spec, words, **perturb)


def test_a_suite_is_read_without_torch():
    code = "import sys, wdc.config as c; c.Config.build({'test.suite': 'fog@1'}); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("shape", [(1, 9, 9), (3, 20, 12), (64, 3)])
def test_the_preview_shows_every_preset(shape):
    data = random_data(shape)
    rows = preview(Config(), data).rows
    assert list(rows) == [each.name for each in suite(data.spec, "presets")]
    assert all(norms["norm/l1"] > 0 for norms in rows.values())

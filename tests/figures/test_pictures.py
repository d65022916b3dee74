import re
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

from tests.figures.examples import AWKWARD, details, trial
from wdc.figures.canvas import ORANGE
from wdc.figures.cells import accuracy_picture, learning_picture
from wdc.figures.confusion import confusion_picture
from wdc.figures.labels import DELTA_CAVEAT, cause_of, trial_name
from wdc.figures.trial import bounds_picture, curve_pictures, measure_picture, tail_picture

pytestmark = pytest.mark.filterwarnings("error", "ignore:Glyph")


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


def test_names_stay_text_whatever_the_users_matplotlib_settings():
    with matplotlib.rc_context({"text.usetex": True}):
        assert AWKWARD in texts(confusion_picture(details()))
        assert AWKWARD in texts(measure_picture(details().measures[0], AWKWARD))
        assert matplotlib.rcParams["text.usetex"]
    best = {f"_{AWKWARD}\x01": trial(settings={"perturb.views": 4})}
    for picture in (accuracy_picture, learning_picture):
        assert f"_{AWKWARD}  (4 views)" in texts(picture(best))


def test_confusion_shows_counts_only_while_they_fit():
    assert texts(confusion_picture(details())).count("40") == 2
    assert len(texts(confusion_picture(details([f"c{index}" for index in range(100)])))) == 2


def test_bounds_are_shown_with_their_kind_and_verdict_unclipped():
    shown = "\n".join(texts(bounds_picture(trial(), details())))
    for expected in (DELTA_CAVEAT, "floor", "Ideal decay (reference): violated", "(reference): vacuous", "4.32e+03"):
        assert expected in shown
    assert shown.rindex("(guaranteed)") < shown.index("(reference)")


def test_a_count_of_none_is_not_shown_as_its_logarithms_floor():
    for share, expected in ((0, "measured: none seen"), (0.1, "measured: -2")):
        assert expected in "\n".join(texts(bounds_picture(trial(final={"perturbed/tail": share}), details())))


def test_a_target_of_rank_one_is_drawn_as_a_density_and_not_as_a_line():
    points = np.random.default_rng(0).normal(size=(128, 2)) * [1, 0.01]
    svg = ElementTree.fromstring(measure_picture({"points": points, "target": [[1, 0], [0, 0]]}, "a"))
    (curve,) = (path for path in svg.findall(".//{*}path") if ORANGE in path.get("style", ""))
    x, y = np.array(re.findall(r"[\d.]+", curve.get("d")), float).reshape(-1, 2).T
    assert np.ptp(y) > np.ptp(x) / 2


def test_curves_draw_only_what_was_measured():
    assert len(curve_pictures(trial(), details())) == 2 and "size of a move" in texts(tail_picture(trial(), details()))
    bare = trial(count=0), details(bounds=False)
    assert len(curve_pictures(*bare)) == 1 and tail_picture(*bare) is None


def test_a_name_says_what_the_trial_is():
    settings = {"perturb.preset": "crop24", "perturb.severity": 0.5, "model.feature_dim": 32, "target.rank": 3}
    assert trial_name(trial(settings=settings).params) == "crop24 ×0.5 deepwdc gated d32 r3"
    settings |= {"perturb.views": 4, "model.kind": "resnet18", "train.seed": 2}
    assert trial_name(trial(settings=settings).params) == "crop24 ×0.5 4 views resnet18 seed 2"


def test_an_outside_encoders_name_says_how_it_is_used():
    frozen = {"model.encoder": "timm:resnet18", "model.freeze": True}
    assert trial_name(trial(settings=frozen).params) == "none deepwdc timm:resnet18 frozen"
    assert trial_name(trial(settings={"model.encoder": "/a/b.py:c"}).params) == "none deepwdc b.py:c"


def test_the_cause_is_the_exception_and_not_the_advice_after_it():
    error = (
        'Traceback (most recent call last):\n  File "a.py", line 1, in f\n    g()\nOSError: full\nFree some space.\n'
    )
    assert cause_of(error) == cause_of(f"OSError: full\n\n{error}") == cause_of("OSError: full") == "OSError: full"

from xml.etree import ElementTree

import matplotlib
import pytest

from tests.figures.examples import AWKWARD, details, trial
from wdc.figures.cells import accuracy_picture, learning_picture
from wdc.figures.confusion import confusion_picture
from wdc.figures.labels import DELTA_CAVEAT, cause_of, trial_name
from wdc.figures.trial import bounds_picture, curves_picture, measures_picture

pytestmark = pytest.mark.filterwarnings("error", "ignore:Glyph")


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


def test_names_stay_text_whatever_the_users_matplotlib_settings():
    with matplotlib.rc_context({"text.usetex": True}):
        assert AWKWARD in texts(confusion_picture(details()))
        assert AWKWARD in texts(measures_picture(details()))
        assert matplotlib.rcParams["text.usetex"]
    best = {f"_{AWKWARD}\x01": trial(settings={"perturb.views": 4})}
    for picture in (accuracy_picture, learning_picture):
        assert f"_{AWKWARD}  (4 views)" in texts(picture(best))


def test_confusion_shows_counts_only_while_they_fit():
    assert texts(confusion_picture(details())).count("40") == 2
    assert len(texts(confusion_picture(details([f"c{index}" for index in range(100)])))) == 2


def test_bounds_are_shown_with_their_kind_and_verdict_unclipped():
    shown = "\n".join(texts(bounds_picture(trial(), details())))
    for expected in (DELTA_CAVEAT, "floor", "Proposition 3, reference: violated", "reference: vacuous", "4321"):
        assert expected in shown


def test_curves_draw_only_what_was_measured():
    assert "level a" in texts(curves_picture(trial(), details()))
    assert "level a" not in texts(curves_picture(trial(count=0), details(bounds=False)))


def test_a_name_says_what_the_trial_is():
    settings = {"perturb.preset": "crop24", "perturb.severity": 0.5, "model.feature_dim": 32, "target.rank": 3}
    assert trial_name(trial(settings=settings).params) == "crop24 ×0.5 deepwdc gated d32 r3"
    settings |= {"perturb.views": 4, "model.kind": "resnet18", "train.seed": 2}
    assert trial_name(trial(settings=settings).params) == "crop24 ×0.5 4 views resnet18 seed 2"


def test_the_cause_is_the_exception_and_not_the_advice_after_it():
    error = (
        'Traceback (most recent call last):\n  File "a.py", line 1, in f\n    g()\nOSError: full\nFree some space.\n'
    )
    assert cause_of(error) == cause_of(f"OSError: full\n\n{error}") == cause_of("OSError: full") == "OSError: full"

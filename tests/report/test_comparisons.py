import tracemalloc

import numpy as np
import pyarrow as pa
import pytest

from tests.report.sweeps import add, contents, declare, first, read
from wdc.config.presets import COMMON, LEVELS
from wdc.report import answer
from wdc.report.curves import severity_curves
from wdc.report.intervals import paired_interval
from wdc.report.matrix import level_tables
from wdc.sweep import trial_folder

MODELS = {"ours": {"model.kind": "deepwdc"}, "control": {"model.kind": "softmax"}}


def common(modality, right, of=100):
    """Answers under a whole benchmark, with one fewer right at each level."""
    levels = {f"{n}/{at:g}": first(right - i, of) for n in COMMON[modality] for i, at in enumerate(LEVELS, 1)}
    return {"test": first(right, of), "clean": first(right, of)} | levels


def verdicts(found):
    return [row for group in found.verdicts.groups for row in group]


@pytest.fixture
def severities(ledger):
    mild, severe = declare(ledger, settings={"perturb.preset": "crop24"}, grid={"perturb.severity": [0.5, 1]})
    curves = {"clean": 95, "crop24/0.25": 92, "crop24/0.5": 90, "crop24/0.75": 50, "test": 90}
    add(ledger, mild, answers={name: first(right) for name, right in curves.items()})
    curves = {"clean": 70, "crop24/0.5": 88, "crop24/1": 80, "crop24/1.5": 40, "test": 80}
    add(ledger, severe, answers={name: first(right) for name, right in curves.items()})
    return ledger


def test_the_matrix_has_what_was_trained_against_what_was_tested(severities):
    header, rows, notes = read(*contents(severities).matrices)
    assert header == ["clean", *(f"crop24 ×{at}" for at in (0.25, 0.5, 0.75, 1, 1.5))]
    assert rows == {
        "deepwdc gated, trained on crop24 ×0.5": ["95.0", "92.0", "90.0*", "50.0", "–", "–"],
        "deepwdc gated, trained on crop24 ×1": ["70.0", "–", "88.0", "–", "80.0*", "40.0"],
    }
    assert "generated" in notes


def test_a_curve_never_joins_two_models(severities):
    (curves,) = severity_curves(contents(severities).conditions).values()
    assert [{at: point.mean for at, point in curve.items()} for curve in curves.values()] == [
        {0: 0.95, 0.25: 0.92, 0.5: 0.9, 0.75: 0.5},
        {0: 0.7, 0.5: 0.88, 1: 0.8, 1.5: 0.4},
    ]


def test_published_and_generated_inputs_share_no_mean_and_no_curve(ledger):
    for cell in declare(ledger, grid={"model": MODELS}):
        answers = {"test": first(50), "clean": first(50), "fog/0.3": first(40)}
        answers |= {name: first(10, 40) for name in ("fog/0.2", "fog/1", "snow/1")}
        add(ledger, cell, answers=answers, published=True)
    found = contents(ledger)
    assert read(*found.matrices)[1]["ours, trained clean"][:2] == ["50.0*", "25.0"]
    assert "published files, apart from fog ×0.3" in read(*found.matrices)[2] and not found.comparisons.unreadable
    assert list(severity_curves(found.conditions)) == ["fog, published", "fog", "snow, published"]


def test_data_that_comes_corrupted_is_never_called_clean(ledger):
    add(ledger, *declare(ledger, settings={"data.source": "cifar10-c"}), answers={"test": first(50)})
    header, rows, _ = read(*contents(ledger).matrices)
    assert header == ["the data's corruptions"] and list(rows) == ["deepwdc gated, trained on the data's corruptions"]


def test_only_a_clear_lead_is_called_one(severities):
    found = contents(severities)
    assert [[row[0], *row[3:5]] for row in verdicts(found)] == [
        ["clean", "A beats B", "+25.0"],
        ["crop24 ×0.5", "no clear difference", "+2.0"],
    ]
    unclear, clear, seeds = answer.findings(found.comparisons, found.conditions)
    assert "one seed each" in seeds and "no clear difference" in unclear and "beats" not in unclear
    assert "×0.5” (95.0%) beats" in clear and "by 25.0 points. The interval is +15.6 to +33.4." in clear


def test_a_close_lead_still_says_whom_the_leader_beats(ledger):
    for cell, right in zip(declare(ledger, grid={"model.width": [8, 9, 10, 11]}), (90, 89, 50, 40), strict=True):
        add(ledger, cell, answers={"test": first(right)})
    found = contents(ledger)
    finding, _ = answer.findings(found.comparisons, found.conditions)
    assert "no clear difference" in finding and "width=10, trained clean” by 40.0 points (+" in finding
    assert finding.endswith("and 1 other too.")


def test_a_suites_mean_counts_each_input_once_and_each_perturbation_alike(ledger):
    rng = np.random.default_rng(0)
    means = []
    for cell, accuracy in zip(declare(ledger, grid={"model": MODELS}), (0.8, 0.6), strict=True):
        answers = {name: rng.random(60) < accuracy for name in ("test", "fog/0.2", "fog/1", "snow/1")}
        add(ledger, cell, answers=answers)
        means.append([answers["fog/0.2"] / 4 + answers["fog/1"] / 4 + answers["snow/1"] / 2])
    (suite,) = (c for c in contents(ledger).comparisons.made if c.condition.kind == "suite")
    assert suite.inputs == 60 and suite.interval == pytest.approx(paired_interval(*np.array(means)))


def test_a_lead_that_other_seeds_reverse_is_not_clear(ledger):
    ours, control = declare(ledger, grid={"model": MODELS})
    best = [add(ledger, cell, answers={"test": first(right, 2000)}) for cell, right in ((ours, 1800), (control, 1600))]
    assert (
        verdicts(contents(ledger))[0][3] == "A beats B"
        and "other seeds may reverse" in read(contents(ledger).verdicts)[2]
    )
    for cell, trial, right in ((ours, best[0], 1500), (ours, best[0], 1700), (control, best[1], 1620)):
        repeat = add(ledger, cell, repeat_of=trial, answers={"test": first(right, 2000)})
    (comparison,) = contents(ledger).comparisons.made
    assert comparison.seeds == (3, 2) and not comparison.interval.clear
    assert comparison.interval.difference == pytest.approx((5000 / 3 - 1610) / 2000)

    (trial_folder(ledger.sweep, repeat) / "predictions.parquet").write_bytes(b"PAR1")
    found = contents(ledger)
    assert not found.comparisons.made
    assert "damaged for control" in " ".join(answer.caveats(found.sources, found.cells, found.comparisons))


def test_the_best_of_many_equal_models_is_seldom_called_a_winner(ledger):
    rng = np.random.default_rng(0)
    for cell in declare(ledger, grid={"model.width": list(range(8, 20))}):
        add(
            ledger,
            cell,
            answers={name: rng.random(200) < 0.7 for name in ["test", *(f"fog/{at}" for at in range(1, 19))]},
        )
    made = contents(ledger).comparisons.made
    assert len(made) == 11 * 20 and len({c.condition for c in made if c.interval.clear}) <= 2


@pytest.mark.parametrize("axis", [{"perturb.angle": [10, 20]}, {"data.split_seed": [0, 1]}])
def test_different_inputs_are_never_paired(ledger, axis):
    for cell in declare(ledger, settings={"perturb.preset": "rotate"}, grid=axis):
        add(ledger, cell, answers={"test": first(50), "rotate/1": first(50)}, data=str(cell.config.data.split_seed))
    found = contents(ledger)
    assert not found.comparisons.made and len({condition.title for condition in found.conditions}) == 2
    assert all(next(iter(axis)) in condition.title for condition in found.conditions)
    assert "No two models" in answer.caveats(found.sources, found.cells, found.comparisons)[0]


def test_other_validation_data_gives_another_matrix_but_the_same_test_data_is_paired(ledger):
    for cell in declare(ledger, grid={"data.val_fraction": [0.1, 0.2]}):
        add(ledger, cell, answers={"test": first(50)}, data=cell.name, tests="the same")
    found = contents(ledger)
    assert [table.title[-21:] for table in found.matrices] == ["data.val_fraction=0.1", "data.val_fraction=0.2"]
    assert len(found.comparisons.made) == 1


def test_a_whole_benchmark_gives_a_column_per_corruption_with_the_levels_apart(ledger):
    for cell, right in zip(declare(ledger, grid={"model": MODELS}), (90, 60), strict=True):
        add(ledger, cell, answers=common("image", right))
    found = contents(ledger)
    header, rows, notes = read(*found.matrices)
    assert header == ["clean", "mean of 15", *COMMON["image"]] and "frost is not the benchmark's" in notes
    assert rows["ours, trained clean"] == ["90.0*", *["87.0"] * 16]
    levels = level_tables(found.cells, found.conditions)
    assert len(levels) == 15 and read(levels[0])[1]["control, trained clean"] == [
        "59.0",
        "58.0",
        "57.0",
        "56.0",
        "55.0",
    ]
    assert "17 comparisons under 17 conditions" in read(found.verdicts)[2]


@pytest.mark.parametrize(
    ("settings", "data", "published", "expected"),
    [
        ({"data.source": "modelnet40"}, (40, 2468), False, "generated the corruptions from your copy"),
        ({"data.source": "shapes"}, (40, 2468), True, "the benchmark's published files"),
        ({"data.source": "shapes"}, (40, 2468), False, "left out, since they are for ModelNet40"),
        ({"data.source": "modelnet40"}, (10, 2468), False, "left out, since ModelNet40 has 40 classes"),
        ({"data.source": "modelnet40"}, (40, 200), False, "left out, since ModelNet40 has 2,468 test inputs"),
        ({"data.source": "modelnet40", "data.points": 256}, (40, 2468), False, "left out, since data.points"),
    ],
)
def test_published_rows_stand_only_beside_their_own_kind(ledger, settings, data, published, expected):
    classes, inputs = data
    for cell in declare(ledger, settings=settings, grid={"perturb.preset": ["none", "tilt", "jitter1"]}):
        answers = common("cloud", inputs // 2, inputs)
        add(ledger, cell, answers=answers, classes=classes, published=published, final={"robust/mce": 0.7123})
    _, rows, notes = read(*contents(ledger).leaderboards)
    assert [row[2] for row in rows.values()][:3] == ["no", "yes: tilt", "possibly: jitter1"]
    assert rows["deepwdc gated, trained clean"][:2] == ["0.712", "50.0"] and expected in notes
    assert rows.get("DGCNN (published)") == (None if "left out" in expected else ["1.000", "92.6", "no"])


def test_images_are_scored_on_the_fifteen_alone(ledger):
    whole, part = declare(ledger, settings={"data.source": "cifar10"}, grid={"model": MODELS})
    answers = common("image", 9003, 10_000)
    add(ledger, whole, answers=answers | {"spatter/1": first(0, 10_000)}, classes=10)
    add(ledger, part, answers=dict(list(answers.items())[:-1]), classes=10)
    _, rows, notes = read(*contents(ledger).leaderboards)
    assert list(rows)[:2] == ["ours, trained clean", "WideResNet-28-10 (published)"]
    assert rows["ours, trained clean"] == ["90.0", "90.0", "no"] and "generated texture" in notes


def test_memory_does_not_grow_with_the_conditions(ledger):
    inputs = 50_000
    for cell in declare(ledger, grid={"model": MODELS}):
        add(ledger, cell, answers=common("cloud", 100, inputs))
    default, pool = pa.default_memory_pool(), pa.proxy_memory_pool(pa.default_memory_pool())
    pa.set_memory_pool(pool)
    tracemalloc.start()
    try:
        assert len(contents(ledger).comparisons.made) == 9
        peak = tracemalloc.get_traced_memory()[1] + pool.max_memory()
    finally:
        tracemalloc.stop()
        pa.set_memory_pool(default)
    assert peak < 150 * inputs  # one model's 37 conditions take 900 bytes for each input

"""Two real gloo processes against one process."""

import multiprocessing

import pytest
import torch
import torch.distributed as dist

from tests.models.test_outside_encoders import patches
from tests.training.toy import QUICK, random_data, results, trained

# No BatchNorm and no critic in the encoder's loss, so that only rounding can tell one worker from two.
EXACT = {"model.encoder": "pointwise", "model.depth": 2, "critic.weight": 0, "train.optimizer": "adamw"}
CASES = {"exact": EXACT, "default": {}, "timed": {"train.seconds": 0.5}, "own": {"model.encoder": patches()}}
COMMON = QUICK | {"train.batch_size": 7, "train.epochs": 2, "perturb.preset": "affine"}


def summary(settings):
    done = trained(COMMON, settings, data=random_data((3, 12, 12)))
    weights = {name: tensor.numpy() for name, tensor in done.model.state_dict().items()}
    return results(done.history), done.finish().metrics, weights, len(done.evaluator.scores(done.val)["label"])


def work(rank, rendezvous):
    dist.init_process_group("gloo", init_method=f"file://{rendezvous}", rank=rank, world_size=2)
    return {name: summary(settings | {"train.workers": 2}) for name, settings in CASES.items()}


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    rendezvous = tmp_path_factory.mktemp("gloo") / "store"
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        return pool.starmap(work, [(0, rendezvous), (1, rendezvous)], chunksize=1)


@pytest.mark.parametrize("case", CASES)
def test_ranks_stay_in_step_and_count_each_input_once(ranks, case):
    first, second = (rank[case] for rank in ranks)
    assert first[:2] == second[:2]
    assert any("critic" in name for name in first[2])
    torch.testing.assert_close(first[2], second[2], rtol=0, atol=0)
    assert first[3] == 11


def test_the_global_batch_does_not_depend_on_the_workers(ranks):
    alone, together = summary(EXACT)[0], ranks[0]["exact"][0]
    for name in ("train/loss", "val/w2", "val/cross_entropy"):
        assert together[-1][name] == pytest.approx(alone[-1][name], rel=1e-3)

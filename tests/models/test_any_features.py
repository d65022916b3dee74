"""The head on features of any scale and offset."""

from functools import cache

import pytest
import torch

from wdc.models import WassersteinHead


def features(count):
    """Four classes that differ in their mean, with one channel that never fires."""
    generator = torch.Generator().manual_seed(count)
    labels = torch.arange(count) % 4
    maps = torch.randn(count, 8, 3, 3, generator=generator) + 0.8 * torch.eye(8)[labels, :, None, None]
    return maps.index_fill(1, torch.tensor(7), 0), labels


@cache
def trained_logits(scale, offset, batch=32):
    def change(maps):
        return maps * scale + offset * torch.linspace(-1, 1, 8)[:, None, None]

    torch.manual_seed(0)
    head, (maps, labels) = WassersteinHead(8, 4), features(30 * batch)
    optimizer = torch.optim.Adam(head.parameters(), lr=0.01)
    for some, own in zip(change(maps).split(batch), labels.split(batch), strict=True):
        optimizer.zero_grad()
        head.loss(head(some), own).backward()
        optimizer.step()
    return head.eval()(change(features(400)[0])).logits.detach()


@pytest.mark.parametrize(("scale", "offset"), [(0.03, 0), (100, 0), (1e-5, 1e-3)])
def test_the_scale_and_the_offset_change_nothing(scale, offset):
    plain, moved = trained_logits(1, 0), trained_logits(scale, offset)
    assert (plain.argmax(1) == features(400)[1]).float().mean() > 0.8
    assert (plain.argmax(1) == moved.argmax(1)).float().mean() > 0.97


def test_an_answer_does_not_depend_on_the_rest_of_the_batch():
    head, (maps, _) = WassersteinHead(8, 4), features(8)
    head(maps)
    torch.testing.assert_close(head.eval()(maps).logits[:1], head(maps[:1]).logits)


def test_constant_features_give_finite_gradients():
    head, maps = WassersteinHead(8, 4), torch.ones(4, 8, 3, 3, requires_grad=True)
    head.loss(head(maps), torch.arange(4)).backward()
    assert all(each.grad.isfinite().all() for each in (maps, *head.parameters()))


@pytest.mark.parametrize("gated", [True, False])
@pytest.mark.parametrize("standardise", [True, False])
def test_saved_weights_keep_their_answers_in_a_default_head(gated, standardise):
    saved, (maps, _) = WassersteinHead(8, 4, gated=gated, standardise=standardise), features(8)
    saved(maps)
    opened = WassersteinHead(8, 4, gated=gated)
    opened.load_state_dict(saved.state_dict())
    assert torch.equal(opened.eval()(maps).logits, saved.eval()(maps).logits)

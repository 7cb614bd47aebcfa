"""The parts that read a query, on planted token states."""

import pytest
import torch
from torch.nn import functional

from amr_cli.network.clauses import Clauses
from amr_cli.network.lexicon import Lexicon

WIDTH = 12
JOINER = 6 * torch.eye(WIDTH)[0]


def words(*shape):
    return torch.randn(*shape, WIDTH)


@pytest.fixture
def clauses():
    torch.manual_seed(0)
    fitted = Clauses(WIDTH)
    fitted.probe, fitted.bias = JOINER / 6, torch.tensor(-2.5)
    return fitted


def test_a_query_is_split_at_its_joiner(clauses):
    tokens = words(1, 7)
    tokens[0, 2] += JOINER
    first, second = clauses(tokens, torch.ones(1, 7).bool())[0]
    torch.testing.assert_close(first, tokens[0, :2].sum(0))
    torch.testing.assert_close(second, tokens[0, 3:].sum(0))


def test_a_query_for_one_sound_stays_whole_whatever_its_padding_holds(clauses):
    tokens = words(1, 7)
    tokens[0, 5] += JOINER
    halves = clauses(tokens, torch.arange(7)[None] < 4)[0]
    torch.testing.assert_close(halves, tokens[0, :4].sum(0).expand(2, -1))


def test_a_rare_wording_stays_with_its_sound_though_it_is_nearer_another_mean():
    torch.manual_seed(0)
    axes = torch.eye(WIDTH)
    rare = axes[1] + 0.8 * axes[2]
    wordings = [axis + 0.05 * words(20) for axis in (axes[0], axes[1], axes[3])]
    wordings[0][:2] += rare - axes[0]
    lexicon = Lexicon(WIDTH, 8, 3)
    lexicon.fit(wordings)
    phrases = functional.normalize(words(50))
    ranked = functional.pad(phrases, (0, 1), value=1) @ lexicon.ranking().T
    assert torch.equal(ranked.argmax(1), lexicon.shares(phrases).argmax(1))
    vectors = functional.normalize(lexicon.vectors, dim=1)
    assert (lexicon(torch.stack([axes[0], rare, axes[1]])) @ vectors.T).argmax(1).tolist() == [
        0,
        0,
        1,
    ]

import numpy as np
import pytest
import torch

from amr_cli import AmrError, Query, Recording
from amr_cli.encoders.recording import Stream
from amr_cli.model.manifest import Manifest
from amr_cli.model.torch_scorer import TorchScorer
from amr_cli.model.weights import build_network
from amr_cli.network.detr_losses import class_loss, match, overlaps
from amr_cli.network.settings import DetrSettings, NetworkSettings
from amr_cli.search.evidence import score
from amr_cli.support.arrays import pad_batch
from amr_cli.support.timeline import Timeline


def small(**changes):
    torch.manual_seed(0)
    settings = NetworkSettings(alignment_width=16, width=16, dilations=(1, 3), **changes)
    manifest = Manifest(encoders=None, frame_rate=1, audio_width=8, text_width=6, network=settings)
    network = build_network(manifest).eval()
    return network, TorchScorer(network, manifest)


def rows(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype("f4")


def query(scorer, seed=0):
    tokens = rows(3, 6, seed=seed)
    return Query("", scorer.vectors(tokens), tokens)


def recorded(frames):
    return Recording("", {"frames": Stream(frames, 1)}, Timeline(1, len(frames)))


def evidence(scorer, frames):
    recording = recorded(frames)
    return score(recording, query(scorer), scorer, None)


def scores(scorer, frames):
    potentials = evidence(scorer, frames).potentials
    return np.array([potentials.onset, potentials.offset, potentials.background])


def test_scores_do_not_depend_on_position_or_length():
    network, scorer = small()
    piece, reach = rows(40, 8), network.settings.reach
    placed = scores(scorer, np.concatenate([rows(333, 8, seed=1), piece, rows(70, 8, seed=2)]))
    alone = scores(scorer, piece)[:, reach:-reach]
    assert placed[:, 333 + reach : 373 - reach] == pytest.approx(alone, abs=1e-5)


def test_chunks_leave_no_seam(monkeypatch):
    _, scorer = small()
    whole = scores(scorer, rows(100, 8))
    monkeypatch.setattr("amr_cli.model.scorer.CHUNK_FRAMES", 3)
    assert scores(scorer, rows(100, 8)) == pytest.approx(whole, abs=1e-5)


@torch.no_grad()
def test_padding_changes_nothing_and_a_search_sees_what_training_does():
    network, scorer = small(detr=DetrSettings(), span_content=True, max_span=5)
    frames, tokens = [rows(30, 8), rows(11, 8, seed=1)], [rows(7, 6), rows(3, 6)]

    def run(frames, tokens):
        inputs = list(map(torch.tensor, (*pad_batch(frames), *pad_batch(tokens))))
        output = network(*inputs, torch.arange(len(frames)))
        return output.scores[-1, :11], network.detr(output.memory, inputs[1]).spans[-1, -1]

    padded = run(frames, tokens)
    torch.testing.assert_close(padded, run(frames[1:], tokens[1:]), atol=1e-4, rtol=0)
    assert scores(scorer, frames[1]) == pytest.approx(padded[0].numpy().T[:3], abs=1e-4)


def test_frames_are_embedded_once_for_any_number_of_queries():
    network, scorer = small()
    calls, recording = [], recorded(rows(9, 8))
    network.alignment.frames.register_forward_hook(lambda *_: calls.append(1))
    for seed in range(20):
        assert score(recording, query(scorer, seed), scorer, None).potentials
    assert len(calls) == 1


def test_a_floor_changes_nothing_around_the_frames_that_reach_it():
    _, scorer = small()
    asked = recorded(rows(900, 8)), query(scorer), scorer
    alignment = score(*asked, None).alignment
    floor = np.sort(alignment)[-3]
    whole, gated = (score(*asked, f).potentials.onset for f in (None, floor))
    scored = gated > -30
    assert scored[alignment >= floor].all() and scored.mean() < 0.25
    assert gated[scored] == pytest.approx(whole[scored], abs=1e-5)


def test_detr_runs_only_when_asked_and_within_its_limit():
    detr = DetrSettings(slots=4, max_frames=20)
    assert evidence(small(detr=detr)[1], rows(50, 8)).potentials
    assert evidence(small(detr=detr)[1], rows(20, 8)).run_detr().spans.shape == (4, 2)
    with pytest.raises(AmrError, match="at most 0:20"):
        evidence(small(detr=detr)[1], rows(21, 8)).run_detr()


def test_matching_is_optimal_where_greed_is_not():
    slots = torch.tensor([[[0.50, 0.1], [0.30, 0.1], [0.95, 0.1]]])
    targets = torch.tensor([[[0.45, 0.1], [0.60, 0.1]]])
    assert match(slots, torch.zeros(1, 3), targets, [2]).T.tolist() == [[0, 0, 1], [0, 1, 0]]


def test_generalised_iou_counts_the_gap():
    iou, giou = overlaps(torch.tensor([0.1, 0.2]), torch.tensor([[0.2, 0.2], [0.9, 0.2]]))
    assert iou.tolist() == pytest.approx([1 / 3, 0])
    assert giou.tolist() == pytest.approx([1 / 3, -0.6])


@pytest.mark.parametrize(
    ("kind", "best"), [("cross-entropy", 0.99), ("quality-focal", 0.6), ("varifocal", 0.6)]
)
def test_focal_losses_aim_at_the_iou(kind, best):
    chances = torch.linspace(0.01, 0.99, 99)
    losses = class_loss(chances.logit(), torch.ones(99), torch.full((99,), 0.6), kind)
    assert chances[losses.argmin()].item() == pytest.approx(best)

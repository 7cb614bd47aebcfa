"""Both halves of the CRF against enumeration."""

import json
import tracemalloc
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from amr_cli.crf.batched import BatchPotentials
from amr_cli.crf.losses import BatchPosterior
from amr_cli.crf.overlap import Overlaps
from amr_cli.crf.posterior import Posterior
from amr_cli.crf.potentials import Potentials
from amr_cli.crf.spans import Ranked, suppress, top_distinct
from amr_cli.crf.viterbi import viterbi
from amr_cli.model.calibration import Calibration
from amr_cli.model.manifest import DecodingSettings
from amr_cli.search.decoders import decode
from amr_cli.search.evidence import Evidence
from amr_cli.search.find import cues
from amr_cli.support.arrays import iou

VARIANTS = [
    {},
    {"touching": False},
    {"max_span": 3},
    {"max_span": 4, "touching": False, "extras": True},
]


def draw(length, seed, touching=True, max_span=None, extras=False):
    rng = np.random.default_rng(seed)
    onset, offset, background, content = rng.normal(0, 2, (4, length))
    more = (content, np.random.default_rng(0).normal(size=max_span)) if extras else ()
    return Potentials(onset, offset, background, touching, max_span, *more)


@st.composite
def small_models(choose):
    max_span = choose(st.none() | st.integers(1, 8))
    extras = max_span is not None and choose(st.booleans())
    length, seed = choose(st.integers(1, 7)), choose(st.integers(0, 2**16))
    return draw(length, seed, choose(st.booleans()), max_span, extras)


def segmentations(model, frame=0, may_start=True):
    """Every segmentation from `frame` on with its score, straight from the definition."""
    if frame == len(model):
        yield (), 0.0
        return
    for spans, score in segmentations(model, frame + 1):
        yield spans, score + model.background[frame]
    for end in range(frame + 1, len(model) + 1) if may_start else ():
        if model.max_span is None or end - frame <= model.max_span:
            psi = model.onset[frame] + model.offset[end - 1]
            if model.content is not None:
                psi += model.content[frame:end].mean() + model.duration[end - frame - 1]
            for spans, score in segmentations(model, end, model.touching):
                yield ((frame, end), *spans), score + psi


def enumerate_all(model):
    scores = dict(segmentations(model))
    log_z = np.logaddexp.reduce(list(scores.values()))
    chances = {spans: np.exp(score - log_z) for spans, score in scores.items()}
    marginals = defaultdict(float)
    for spans, chance in chances.items():
        for span in spans:
            marginals[span] += chance
    return log_z, chances, marginals


def batch_of(models):
    """Padded with a value that would show if it leaked."""
    first, longest = models[0], max(map(len, models))

    def stack(name):
        rows = [np.pad(getattr(m, name), (0, longest - len(m)), constant_values=99) for m in models]
        return torch.tensor(np.array(rows))

    mask = torch.arange(longest) < torch.tensor([len(m) for m in models])[:, None]
    extras = (stack("content"), torch.tensor(first.duration)) if first.content is not None else ()
    scores = map(stack, ("onset", "offset", "background"))
    return BatchPotentials(*scores, mask, first.touching, first.max_span, *extras)


def spans_of(*pairs):
    return np.array(pairs, dtype=int).reshape(-1, 2)


def test_matches_the_oracle(shared):
    cases = json.loads((shared / "oracles" / "crf.json").read_text())
    assert len(cases) == 12
    for case in cases:
        onset, offset, background = (np.array(case[k]) for k in ("onset", "offset", "background"))
        model = Potentials(
            onset, offset + case["segment_bias"], background, case["adjacent"], case["max_span"]
        )
        posterior, batched = Posterior(model), BatchPosterior(batch_of([model]))
        assert posterior.log_z == pytest.approx(case["log_z"], abs=1e-9)
        assert batched.log_z.item() == pytest.approx(case["log_z"], abs=1e-9)
        assert posterior.entropy() == pytest.approx(case["entropy"], abs=1e-9)
        assert viterbi(model).tolist() == case["viterbi"]
        table = batched.log_marginals().exp()[0]
        for start, end, chance in case["marginals"]:
            found = posterior.marginal(np.array(start), np.array(end))
            assert found == pytest.approx(chance, abs=1e-9)
            assert table[start, end - 1].item() == pytest.approx(chance, abs=1e-9)


@given(small_models())
def test_decoding_matches_enumeration(model):
    log_z, chances, marginals = enumerate_all(model)
    posterior = Posterior(model)
    assert posterior.log_z == pytest.approx(log_z, abs=1e-9)
    assert posterior.entropy() == pytest.approx(
        -sum(p * np.log(p) for p in chances.values()), abs=1e-9
    )
    assert tuple(map(tuple, viterbi(model).tolist())) == max(chances, key=chances.get)
    inside = [sum(p for (s, e), p in marginals.items() if s <= t < e) for t in range(len(model))]
    assert posterior.foreground == pytest.approx(inside, abs=1e-9)

    ordered = sorted(marginals, key=marginals.get, reverse=True)
    for count in (1, 3, 100):
        spans, scores = posterior.log_marginals.top(count)
        assert list(map(tuple, spans.tolist())) == ordered[:count]
        assert np.exp(scores) == pytest.approx([marginals[s] for s in ordered[:count]], abs=1e-9)

    spans, chances = spans_of(*marginals), np.array(list(marginals.values()))
    overlaps, ious = Overlaps(posterior), iou(spans, spans)
    assert overlaps.hit_chance(spans) == pytest.approx((ious > 0.5) @ chances, abs=1e-9)
    assert overlaps.expected_iou(spans) == pytest.approx(ious @ chances, abs=0.015)


def vague_event():
    """A certain event of about 400 frames, each edge anywhere within 150."""
    onset, offset, background = np.full((3, 900), -40.0)
    onset[175:325] = offset[575:725] = 0
    background[:325] = background[575:] = 0
    return Potentials(onset, offset, background, touching=False)


@pytest.mark.parametrize("model", [vague_event(), draw(500, 1), draw(500, 2, touching=False)])
def test_overlaps_match_the_sum_over_every_span_of_a_long_input(model):
    posterior, every = Posterior(model), np.column_stack(np.triu_indices(len(model) + 1, 1))
    overlaps, chances = Overlaps(posterior), posterior.marginal(*every.T)
    spans = np.concatenate([overlaps.proposals(2), every[:: len(every) // 10]])
    ious = iou(spans, every)
    assert overlaps.hit_chance(spans) == pytest.approx((ious > 0.5) @ chances, abs=1e-9)
    assert overlaps.expected_iou(spans) == pytest.approx(ious @ chances, abs=0.01)


def test_vague_edges_cost_a_certain_event_no_confidence():
    evidence = Evidence(None, np.zeros(900), vague_event, None)
    found = decode(evidence, DecodingSettings(decoder="expected-iou"), 1)
    assert found.spans[0] == pytest.approx([250, 650], abs=2)
    assert Calibration().confidence(cues(evidence, found))[0] > 0.999


@given(small_models(), st.integers(0, 1000))
def test_losses_match_enumeration(model, choice):
    log_z, chances, marginals = enumerate_all(model)
    reference = list(chances)[choice % len(chances)]
    posterior, references = BatchPosterior(batch_of([model])), [spans_of(*reference)]
    assert posterior.log_z.item() == pytest.approx(log_z, abs=1e-9)
    nll = -np.log(chances[reference]) / len(model)
    assert posterior.nll(references).item() == pytest.approx(nll, abs=1e-9)

    best = iou(spans_of(*marginals), references[0]).max(1, initial=0)
    risk = 1 - best @ list(marginals.values()) / sum(marginals.values()) if reference else 0
    assert posterior.risk(references).item() == pytest.approx(risk, abs=1e-9)


@pytest.mark.parametrize("variant", VARIANTS)
def test_padded_batch_equals_single_items(variant):
    models = [draw(length, length, **variant) for length in (9, 1, 4, 13)]
    references = [spans_of((1, 3), (5, 8)), spans_of((0, 1)), spans_of(), spans_of((10, 13))]
    together = BatchPosterior(batch_of(models))
    alone = [BatchPosterior(batch_of([model])) for model in models]
    for loss in (BatchPosterior.nll, BatchPosterior.risk):
        singly = [loss(one, [spans]).item() for one, spans in zip(alone, references, strict=True)]
        assert loss(together, references).tolist() == pytest.approx(singly, abs=1e-9)


@pytest.mark.parametrize("variant", VARIANTS)
def test_gradients(variant):
    batch = batch_of([draw(6, 0, **variant), draw(4, 1, **variant)])
    names = ["onset", "offset", "background", "content", "duration"][
        : 5 if "extras" in variant else 3
    ]
    references = [spans_of((0, 2), (3, 5)), spans_of((1, 4))]

    def losses(*tensors):
        posterior = BatchPosterior(replace(batch, **dict(zip(names, tensors, strict=True))))
        return posterior.nll(references), posterior.risk(references)

    assert torch.autograd.gradcheck(losses, [getattr(batch, n).requires_grad_() for n in names])


def test_a_reference_that_the_model_forbids_becomes_the_nearest_that_it_allows():
    posterior = BatchPosterior(batch_of([draw(9, 0, touching=False, max_span=4)]))
    assert posterior.nll([spans_of((0, 2), (2, 8))]) == posterior.nll([spans_of((0, 4), (5, 8))])


@pytest.mark.parametrize("touching", [True, False])
def test_the_scan_and_the_halving_search_equal_the_plain_ones(touching):
    model = draw(301, 5, touching)
    fast, plain = Posterior(model), Posterior(replace(model, max_span=301))
    assert fast.foreground == pytest.approx(plain.foreground, abs=1e-9)
    assert np.array_equal(fast.log_marginals.top(500).spans, plain.log_marginals.top(500).spans)
    assert np.array_equal(viterbi(model), viterbi(plain.potentials))


def test_nms_is_greedy():
    ranked = Ranked(spans_of((0, 10), (1, 11), (8, 14), (20, 22)), np.array([4.0, 3, 2, 1]))
    assert suppress(ranked, 0.5).spans.tolist() == [[0, 10], [8, 14], [20, 22]]
    assert suppress(ranked, 0.0).spans.tolist() == [[0, 10], [20, 22]]


def test_the_pool_refills_unless_it_is_fixed():
    background = np.full(400, 3.0)
    background[100:300] = -0.01
    scores = Posterior(Potentials(np.full(400, -6.0), np.full(400, -6.0), background)).log_marginals
    assert len(top_distinct(scores, 10, 0.1, pool=5).spans) < 5
    assert len(top_distinct(scores, 10, 0.1).spans) == 10


def test_ten_hours_decode_in_linear_memory():
    length = 180_000
    background = np.full(length, 4.0)
    background[123_400:125_000] = -4
    model = Potentials(np.full(length, -5.0), np.full(length, -5.0), background, touching=False)
    tracemalloc.start()
    best = top_distinct(Posterior(model).log_marginals, 10, 0.3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert best.spans[0].tolist() == [123_400, 125_000]
    assert peak < 100e6

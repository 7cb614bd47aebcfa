"""What a run draws from its unlabelled audio, and how it judges what it learnt."""

from types import SimpleNamespace

import numpy as np
import pytest

from amr_cli.datasets.vocabulary import Sound, Vocabulary
from amr_cli.encoders.recording import FRAMES, Recording, Stream
from amr_cli.support.timeline import Timeline
from amr_cli.training.inputs import _split_by_folder
from amr_cli.training.selection import comparison
from amr_cli.training.teacher import Teacher


def test_a_tenth_of_the_unlabelled_folders_are_held_out_whole(tmp_path):
    for folder in range(30):
        (tmp_path / f"{folder}").mkdir()
        for clip in range(3):
            (tmp_path / f"{folder}" / f"{clip}.wav").touch()
    learnt, held_out = _split_by_folder(tmp_path)
    assert (len(learnt), len(held_out)) == (81, 9)
    assert not {path.parent for path in learnt} & {path.parent for path in held_out}


@pytest.mark.parametrize(("balance", "share"), [(0, 0.05), (0.8, 0.28)])
def test_balance_draws_a_rare_sound_more_often(balance, share):
    """Of 20 recordings of 30 s, one has a bell and the others have rain."""
    timeline, scores = Timeline(1, 30), {}
    for number in range(20):
        logits = np.tile([3.0, -9.0] if number else [-9.0, 3.0], (30, 1))
        streams = {name: Stream(logits, 1) for name in (FRAMES, "tags")}
        scores[number] = Recording("", streams, timeline)
    tagger = SimpleNamespace(labels=("Rain", "Bell"), stream="tags")
    sounds = Vocabulary({label.lower(): Sound(tags=(label,)) for label in tagger.labels})
    teacher = Teacher(tagger, tagger, sounds, scores, scores, unlabelled=[*scores], balance=balance)
    rng = np.random.default_rng(0)
    bells = [teacher.draw(4, rng)[1][:, 1].max() > 0 for _ in range(1000)]
    assert np.mean(bells) == pytest.approx(share, abs=0.04)


@pytest.mark.parametrize(
    ("accuracy", "confidence", "kept", "verdict"),
    [
        (80, 0.5, True, "is better than default: on 40 held-out trials"),
        (52, 0.5, True, "is about as good as default"),
        (30, 0.5, True, "is worse than default"),
        (30, 0.9, True, "is not clearly better than default"),
        (30, 0.2, False, "did not improve on default"),
    ],
)
def test_the_last_sentence_says_whether_the_model_is_better(accuracy, confidence, kept, verdict):
    before = {"R1@0.5": 50, "mean_confidence": 0.5, "queries": 40}
    after = before | {"R1@0.5": accuracy, "mean_confidence": confidence}
    validations = [
        {"step": 0, "validation": before, "kept": True},
        {"step": 100, "validation": after, "kept": kept},
    ]
    assert verdict in comparison(validations, "default")

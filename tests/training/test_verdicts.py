"""How a run judges what it learnt."""

import pytest

from amr_cli.training.inputs import _split_by_folder
from amr_cli.training.selection import comparison


def test_a_tenth_of_the_unlabelled_folders_are_held_out_whole(tmp_path):
    for folder in range(30):
        (tmp_path / f"{folder}").mkdir()
        for clip in range(3):
            (tmp_path / f"{folder}" / f"{clip}.wav").touch()
    learnt, held_out = _split_by_folder(tmp_path)
    assert (len(learnt), len(held_out)) == (81, 9)
    assert not {path.parent for path in learnt} & {path.parent for path in held_out}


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

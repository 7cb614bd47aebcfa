"""How well `--about` finds the passage on a topic, and keeps quiet about absent ones.

Usage: python benchmarks/topics.py WORK [fit]    (with flite)

The text is model-written, and Flite's voices read its passages one after another. With `fit`, this
prints the confidence's weights instead, from the text of the other set.
"""

import json
import subprocess
import sys
from dataclasses import replace
from itertools import cycle, pairwise
from pathlib import Path

import numpy as np
import soundfile
from common import command, hardware, measure

from amr_cli import Index, Model
from amr_cli.audio.reading import read_mono
from amr_cli.encoders.transcript import Transcript
from amr_cli.index.folder import writing
from amr_cli.speech.topics import passages
from amr_cli.support.arrays import iou, logit
from amr_cli.training.phrases import fit

RATE, WORD_SECONDS = 16_000, 0.4
VOICES = "slt", "rms", "awb", "kal16"
SETS = json.loads(Path(__file__).with_suffix(".json").read_text())


def fit_confidence(model: Model) -> None:
    texts, absent = SETS["fit"]["passages"], SETS["fit"]["absent"]
    words = tuple(f" {word}" for text in texts.values() for word in text.split())
    times = WORD_SECONDS * (np.arange(len(words))[:, None] + [0, 1, 1])
    edges = WORD_SECONDS * np.cumsum([0, *(len(text.split()) for text in texts.values())])
    answers = dict(zip(texts, np.column_stack([edges[:-1], edges[1:]]), strict=True))
    said, cosines, hits = model.topics.sentences(Transcript(words, times)), [], []
    best_absent = []
    for topic in (*texts, *absent):
        vector, baseline = model.topics.vector(topic)
        found = [(rows, cosine - baseline) for rows, cosine in passages(said, vector)]
        best_absent += [max((cosine for _, cosine in found), default=0)] * (topic in absent)
        for rows, cosine in found:
            span = np.array([[said.spans[rows.start, 0], said.spans[rows.stop - 1, 1]]])
            cosines.append(cosine)
            hits.append(topic in answers and iou(span, answers[topic][None]).item() >= 0.5)
    # Scaled, so that the fit's ridge hardly shrinks the slope.
    weights = fit(10 * np.column_stack([np.ones(len(hits)), cosines]), np.array(hits, int))
    bias, slope = 10 * (weights[1] - weights[0])
    # Lowered until the default threshold answers no absent topic of this set.
    bias = min(bias, logit(model.calibration.min_confidence) - slope * max(best_absent))
    print(f"Bias {bias:.1f}, weight {slope:.1f}")


def write_talk(path: Path) -> None:
    """With each topic's span beside it."""
    clips = []
    for text, voice in zip(SETS["test"]["passages"].values(), cycle(VOICES)):
        subprocess.check_call(
            ["flite", "-voice", voice, "--setf", "duration_stretch=1.25", "-t", text, "-o", path]
        )
        clips.append(read_mono(path, RATE))
    edges = np.cumsum([0, *map(len, clips)]) / RATE
    spans = dict(zip(SETS["test"]["passages"], pairwise(edges), strict=True))
    soundfile.write(path, np.concatenate(clips), RATE)
    path.with_suffix(".json").write_text(json.dumps(spans))


def hundred_hours(talk: Path, model: Model) -> Path:
    """An index that has the talk's words and vectors many times over, and none of its sounds."""
    if not (out := talk.with_name("index")).exists():
        words = model.encode(talk, speech=True).words
        (entry,) = Index.build(talk.with_name("first"), talk).folder.catalogue.entries()
        with writing(out, None, None, None) as folder, folder.catalogue.transaction():
            for number in range(round(100 * 3600 / entry.seconds)):
                place = replace(entry.places[0], relative=f"{number}", absolute=f"/{number}")
                folder.catalogue.save(copy := replace(entry, places=[place], streams=[], id=0))
                folder.catalogue.save_words(copy, "words ", words)
                folder.catalogue.save_sentences(copy, model.topics.sentences(words).as_table())
    return out


def main(work: Path, model: Model) -> None:
    work.mkdir(parents=True, exist_ok=True)
    if not (talk := work / "talk.wav").with_suffix(".json").exists():
        write_talk(talk)
    answers, absent = json.loads(talk.with_suffix(".json").read_text()), SETS["test"]["absent"]
    found = model.search(talk, about=[*answers, *absent], top_k=1)
    first = {moment.query.split('"')[1]: (moment.start, moment.end) for moment in found}
    ious = [iou(np.array([first.get(t, (0, 0))]), np.array([answers[t]])).item() for t in answers]
    print(f"Minutes of speech: {soundfile.info(talk).duration / 60:.1f}")
    print(f"Topics answered: {np.mean([topic in first for topic in answers]):.1%}")
    print(f"With an IoU of 0.5 or more: {np.mean(np.array(ious) >= 0.5):.1%}")
    print(f"Absent topics answered: {np.mean([topic in first for topic in absent]):.1%}")
    asked = "search", "--index", hundred_hours(talk, model), "--about", next(iter(answers))
    print("100 indexed hours:", measure(command(*asked), 3), hardware())


if __name__ == "__main__":
    fit_confidence(Model()) if sys.argv[2:] else main(Path(sys.argv[1]), Model())

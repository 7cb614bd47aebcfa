"""Leave a sound out of training, then teach it with ten clips.

Usage: python benchmarks/new_sound.py DATA WORK [SOUND]
"""

import shutil
import sys
import time
from collections.abc import Collection, Sequence
from pathlib import Path

from common import amr, evaluate, hardware, markdown

from amr_cli.datasets.annotations import Annotation, read_annotations, write_annotations
from amr_cli.datasets.clips import Clip, hold_out, read_clips
from amr_cli.datasets.mixing.corpus import SIDES, Corpus
from amr_cli.datasets.mixing.settings import MixtureSettings
from amr_cli.training.recipe import load_recipe

EXAMPLES = 10
COLUMNS = {
    "Present": "queries",
    "Absent": "absent_queries",
    "R1@0.5": "R1@0.5",
    "mAP": "mAP",
    "Presence AUC": "auc",
    "Present and answered, %": "present_answered",
    "Absent and silent, %": "absent_silent",
}


def train_without(sounds: Collection[str], corpus: Corpus, work: Path) -> Path:
    """Drops every recording that holds one of them, every query for one, and their captions."""
    mixtures, left_out = corpus.cached(), set(sounds)
    for side in SIDES:
        queries = corpus.annotations(mixtures, side)
        tainted = {query.vid for query in queries if left_out & {*query.sounds} and query.spans}
        kept = [q for q in queries if q.vid not in tainted and left_out.isdisjoint(q.sounds)]
        write_annotations(work / f"{side}.jsonl", kept)
    data = "--annotations", work / "train.jsonl", "--validation", work / "validation.jsonl"
    out = "--out", work / "before", "--resume"
    amr("train", "small", *data, "--audio-dir", mixtures / "audio", *out)
    return work / "before"


def mix_test(sound: str, shown: Sequence[Clip], corpus: Corpus, out: Path) -> list[Annotation]:
    """The sound's other clips, among backgrounds and a few sounds that training never heard."""
    unheard = hold_out(corpus.clips, corpus.settings.held_out)[1]
    company, seen = sorted({c.label for c in unheard} - {sound})[::12], {c.group for c in shown}
    clips = [clip for clip in corpus.clips if clip.label == sound and clip.group not in seen]
    clips += [clip for clip in unheard if clip.background or clip.label in company]
    if not out.exists():
        Corpus(clips, corpus.vocabulary, MixtureSettings(hours=1, validation_hours=0.01)).write(out)
    return [query for query in read_annotations(out / "train.jsonl") if query.sounds == (sound,)]


def main(shared: Path, work: Path, sound: str) -> None:
    recipe, table = load_recipe("small"), shared / "soundbank" / "clips.csv"
    vocabulary = recipe.read_vocabulary()
    clips = vocabulary.name_clips(read_clips(table))
    corpus = Corpus(clips, vocabulary, recipe.mixtures)
    mixtures = corpus.cached()
    train_without([sound], corpus, work)

    own = [clip for clip in clips if clip.label == sound]
    taught = list({clip.group: clip for clip in own}.values())[:EXAMPLES]
    (work / "clips" / sound).mkdir(parents=True)
    for clip in taught:
        shutil.copy(clip.path, work / "clips" / sound)
    began = time.perf_counter()
    amr("train", "--init", work / "before", "--clips", work / "clips", "--out", work / "after")
    seconds = time.perf_counter() - began

    asked = mix_test(sound, taught, corpus, test := work / "test")
    write_annotations(work / "new.jsonl", [q.model_copy(update={"query": sound}) for q in asked])

    rows = []
    for name, queries, audio in (
        (sound, "new.jsonl", test),
        ("other sounds", "validation.jsonl", mixtures),
    ):
        data = "--annotations", work / queries, "--audio-dir", audio / "audio"
        for model in "before", "after":
            figures = evaluate(*data, "--model", work / model)
            figures |= figures["presence"]
            rows.append((f"{name}, {model}", *(figures[key] for key in COLUMNS.values())))
    print(markdown(["", *COLUMNS], rows))
    print(f"Teaching took {seconds:.0f} s on {hardware()}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), " ".join(sys.argv[3:]) or "toilet flushing")

"""What three wrong marks do to one site's recurring false alarm, and to the true hits.

Usage: python benchmarks/false_alarms.py DATA WORK [MODEL]

Each sound gets two recordings of held-out clips over ambience. In one, a single source recurs, in
takes that differ in excerpt, speed, colour, room and level. The other has many sources, and gives
the true hits. Wherever a source raises false alarms for an unrelated sound, the three most
confident are marked wrong, and the rest are counted again.
"""

import logging
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile
from common import markdown

from amr_cli import Model, Moment, Query, Recording
from amr_cli.datasets.clips import Clip, hold_out, read_clips
from amr_cli.datasets.mixing import effects
from amr_cli.datasets.mixing.bank import Bank, pick
from amr_cli.datasets.mixing.effects import RATE
from amr_cli.datasets.mixing.takes import Takes
from amr_cli.training.recipe import load_recipe

TAKES, SLOT_SECONDS, TAKE_SECONDS = 10, 7, 3
MARKS, LEAST_HITS, LEAST_GROUPS = 3, 5, 4


def write_site(path: Path, groups: Sequence[Sequence[Clip]], takes: Takes) -> None:
    samples = effects.unit_level(takes.bed(TAKES * SLOT_SECONDS * RATE)[1])
    for slot in range(TAKES):
        take = takes.excerpt(takes.take(pick(groups, takes.rng)), TAKE_SECONDS)
        event = effects.unit_level(takes.finish(take)) * effects.gain(takes.rng.uniform(5, 20))
        effects.add(samples, event, (slot * SLOT_SECONDS + 2) * RATE)
    soundfile.write(path, 0.5 * samples / np.abs(samples).max(), RATE)


def hits(model: Model, site: Recording, query: str | Query) -> dict[int, Moment]:
    """By the slot of the take that each is on, the most confident first."""
    found = sorted(model.search(site, query, top_k=None), key=lambda moment: -moment.confidence)
    brief = (moment for moment in found if moment.end - moment.start < SLOT_SECONDS)
    return {int((moment.start + moment.end) / 2 // SLOT_SECONDS): moment for moment in brief}


def main(shared: Path, work: Path, model: Model) -> None:
    logging.disable(logging.WARNING)
    recipe = load_recipe("default")
    vocabulary = recipe.read_vocabulary()
    clips = vocabulary.name_clips(read_clips(shared / "soundbank" / "clips.csv"))
    _, held_out = hold_out(clips, recipe.mixtures.held_out)
    bank, groups = Bank(held_out), defaultdict(lambda: defaultdict(list))
    for clip in held_out:
        groups[clip.label][clip.group].append(clip)
    sounds = sorted(name for name, own in groups.items() if len(own) >= LEAST_GROUPS)
    work.mkdir(parents=True, exist_ok=True)
    sites = {}
    for number, sound in enumerate(sounds):
        many = list(groups[sound].values())
        for kind, sources in enumerate([many, [max(many, key=len)]]):
            if not (path := work / f"{sound} {kind}.flac").exists():
                rng = np.random.default_rng([number, kind])
                write_site(path, sources, Takes(bank, vocabulary, recipe.mixtures, rng))
            sites[sound, kind] = model.encode(path)

    counts = []
    for sound in sounds:
        true = hits(model, sites[sound, 0], sound)
        related = vocabulary.possible_with(sound)
        for source in sounds if len(true) >= LEAST_HITS else ():
            site = sites[source, 1]
            if source in related or len(false := hits(model, site, sound)) < LEAST_HITS:
                continue
            marked = list(false)[:MARKS]
            wrong = [site.within(false[slot].start, false[slot].end) for slot in marked]
            (query,) = model.queries(sound, (), wrong)
            left = hits(model, site, query).keys() - marked
            kept = hits(model, sites[sound, 0], query).keys() & true.keys()
            counts.append((len(false) - MARKS, len(left), len(true), len(kept)))
    false, left, true, kept = np.sum(counts, axis=0)
    row = len(counts), f"{1 - left / false:.1%} of {false}", f"{kept / true:.1%} of {true}"
    print(markdown(["Pairs", "Other false alarms removed", "True hits kept"], [row]))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), Model(*sys.argv[3:4]))

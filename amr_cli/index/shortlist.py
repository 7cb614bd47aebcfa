"""The best few moments of a large index: scan its coarse embeddings, then score what is likely."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from amr_cli.encoders.recording import Recording
from amr_cli.index.catalogue import Catalogue
from amr_cli.index.packing import BLOCK_SECONDS, COARSE_RATE, coarse_log_odds
from amr_cli.index.recordings import IndexedFile
from amr_cli.query.evaluator import Evaluator
from amr_cli.query.query import Query
from amr_cli.query.tracks import own_tracks
from amr_cli.query.tree import Sound, leaves
from amr_cli.search.evidence import Evidence
from amr_cli.search.find import Found, SearchSettings, find_moments
from amr_cli.search.moment import STANDARD_COUNT
from amr_cli.support.arrays import Floats, Ints
from amr_cli.support.parallel import cores, ordered_map

STRETCHES, STRETCHES_PER_MOMENT = 60, 6
"""How many stretches the CRF scores for a query: so many, and more for each moment asked for."""
LOOKS_PER_STRETCH = 3
"""A stretch whose frames all fall short of the floor is dropped, and counts as one look."""
MARGIN_BLOCKS, SENTENCE_MARGIN_BLOCKS = 1, 3
UNDER_WAY = 0.05
"""The chance of a moment above which it is followed out of its stretch."""
QUERIES_PER_SCAN = 64
MAX_THREADS = 4  # Much of the work holds the interpreter's lock, so more would only wait.

Block = tuple[int, int]
"""A recording's id, and the number of a block in it."""


class _Stretch(NamedTuple):
    """It answers for the moments whose middle is in its `core` of blocks."""

    seed: Block
    core: range
    recording: Recording
    evidence: Evidence
    was_scored: bool


def worthwhile(
    queries: Sequence[Query], top_k: int | None, files: Mapping[int, IndexedFile]
) -> bool:
    """Coarse embeddings say nothing of levels, words, a tagger, or how long a sound stays away."""
    asked = [leaf for query in queries for leaf in leaves(query.tree)]
    plain = all(isinstance(leaf, Sound) and not leaf.blend for leaf in asked)
    if top_k is None or not (plain and all(query.wanted_sounds for query in queries)):
        return False
    blocks = sum(file.blocks for file in files.values())
    return max(blocks / 10, len(files)) > _budget(top_k)


def _budget(top_k: int | None) -> int:
    return STRETCHES + STRETCHES_PER_MOMENT * (top_k or 0)


@dataclass(frozen=True)
class Shortlist:
    catalogue: Catalogue
    files: Mapping[int, IndexedFile]
    settings: SearchSettings

    def search(
        self,
        queries: Sequence[Query],
        stretches: int | None = None,
        aim: float | None = None,
        last: Iterable[tuple[int, float, float]] = (),
    ) -> Iterator[tuple[IndexedFile, Found]]:
        """With an `aim`, it looks first where the log-odds are nearest to that, and not highest.

        `last` are spans of recordings, by id, that are looked at only after all others.
        """
        postponed = {
            (file, block)
            for file, start, end in last
            for block in range(int(start // BLOCK_SECONDS), int(end // BLOCK_SECONDS) + 1)
        }
        stretches = stretches or _budget(self.settings.top_k)
        for first in range(0, len(queries), QUERIES_PER_SCAN):
            batch = queries[first:][:QUERIES_PER_SCAN]
            blocks, scores = self._scan(batch)
            for query, own in zip(batch, scores, strict=True):
                order = np.argsort(-own if aim is None else abs(own - aim), kind="stable")
                likeliest = (tuple(blocks[index].tolist()) for index in order)
                seeds = chain((b for b in likeliest if b not in postponed), sorted(postponed))
                yield from self._find(query, seeds, stretches)

    def _scan(self, queries: Sequence[Query]) -> tuple[Ints, Floats]:
        """Every `Block`, (blocks, 2), and its best second's log-odds, (queries, blocks)."""
        vectors = np.concatenate([query.vectors for query in queries])
        cuts = np.cumsum([len(query.vectors) for query in queries])[:-1]
        block_bytes = BLOCK_SECONDS * (vectors.shape[1] - 1)

        def scan(page: list[tuple[int, int, bytes]]) -> tuple[Ints, Floats]:
            parts = np.array(
                [(file, first, len(data) // block_bytes) for file, first, data in page]
            )
            tracks = np.split(coarse_log_odds(b"".join(part[2] for part in page), vectors), cuts)
            # A sentence may seem to run on from one file into the next, which only adds a stretch.
            seconds = [
                Evaluator(query, own_tracks(query, own), COARSE_RATE).alignment()
                for query, own in zip(queries, tracks, strict=True)
            ]
            return parts, np.reshape(seconds, (len(queries), -1, BLOCK_SECONDS)).max(2)

        scanned = ordered_map(scan, self.catalogue.coarse_pages(), min(cores(), MAX_THREADS))
        parts, pages = zip(*scanned, strict=True)
        files, firsts, counts = np.concatenate(parts).T
        blocks = np.arange(counts.sum()) + np.repeat(firsts + counts - counts.cumsum(), counts)
        return np.column_stack([np.repeat(files, counts), blocks]), np.hstack(pages)

    def _find(
        self, query: Query, seeds: Iterator[Block], stretches: int
    ) -> Iterator[tuple[IndexedFile, Found]]:
        """The likeliest `seeds` come first."""
        covered: dict[int, set[int]] = defaultdict(set)
        looks_left = LOOKS_PER_STRETCH * stretches
        in_a_stretch = replace(self.settings, top_k=STANDARD_COUNT)

        def is_new(seed: Block) -> bool:
            file = self.files.get(seed[0])
            if file is None or seed[1] >= file.blocks or seed[1] in covered[seed[0]]:
                return False
            return file.wants(seed[1] * BLOCK_SECONDS, (seed[1] + 1) * BLOCK_SECONDS)

        # Threads look a few seeds ahead, so each is checked again when its turn comes.
        around, threads = partial(self._stretch_around, query), min(cores(), MAX_THREADS)
        for seed, core, recording, evidence, was_scored in ordered_map(
            around, filter(is_new, seeds), threads
        ):
            if not is_new(seed):
                continue
            own = set(core) - covered[seed[0]]
            covered[seed[0]] |= own
            found = find_moments(recording, query, in_a_stretch, evidence)
            found = [m for m in found if (m.start + m.end) / 2 // BLOCK_SECONDS in own]
            found = [m for m in found if self.files[seed[0]].wants(m.start, m.end)]
            yield self.files[seed[0]], Found(recording, query, found, evidence)
            if (looks_left := looks_left - (LOOKS_PER_STRETCH if was_scored else 1)) <= 0:
                break

    def _stretch_around(self, query: Query, seed: Block) -> _Stretch:
        """The core grows until no moment in it runs on through a margin."""
        file, core = self.files[seed[0]], range(seed[1] - 1, seed[1] + 2)
        margin = SENTENCE_MARGIN_BLOCKS if query.is_sentence else MARGIN_BLOCKS
        floor = self.settings.floor(query)
        # The outer half of a margin is not looked at, since the network cannot hear past the cut.
        block = BLOCK_SECONDS * int(file.timeline.frame_rate)
        far, near = margin * block, margin * block // 2
        lead = max(margin, self.settings.scorer.manifest.history // block)
        while True:
            first, end = max(core.start - lead, 0), min(core.stop + margin, file.blocks)
            recording = file.read(first, end)
            evidence = self.settings.evidence(recording, query)
            if floor is not None and evidence.alignment.max() < floor:
                return _Stretch(seed, core, recording, evidence, was_scored=False)
            inside = evidence.presence > UNDER_WAY
            edge = (core.start - first) * block
            earlier = core.start > margin and bool(inside[edge - near : edge + 1].all())
            later = end < file.blocks and bool(inside[-far - 1 : -near].all())
            if not (earlier or later):
                return _Stretch(seed, core, recording, evidence, was_scored=True)
            core = range(core.start - earlier * len(core), core.stop + later * len(core))

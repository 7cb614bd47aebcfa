"""The best few moments of a large index: scan its coarse embeddings, then score what is likely."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace

import numpy as np

from amr_cli.index.catalogue import Catalogue
from amr_cli.index.packing import BLOCK_SECONDS, coarse_log_odds
from amr_cli.index.recordings import IndexedFile
from amr_cli.moments.moment import STANDARD_COUNT, Moment
from amr_cli.query.query import Query
from amr_cli.query.rules import combine
from amr_cli.search.collection import Search
from amr_cli.search.pipeline import Answer, Match
from amr_cli.search.results import Results
from amr_cli.support.arrays import Floats, Ints
from amr_cli.support.parallel import cores, ordered_map

STRETCHES, STRETCHES_A_MOMENT = 60, 6
"""How many stretches the CRF scores for a query: so many, and more for each moment asked for."""
LOOKS_A_STRETCH = 3
"""A stretch whose frames all fall short of the floor is dropped, which costs little."""
MARGIN_BLOCKS, SENTENCE_MARGIN_BLOCKS = 1, 3
UNDER_WAY = 0.05
"""The chance of a moment above which it is followed out of its stretch."""
QUERIES_A_SCAN = 64
MAX_THREADS = 4  # Much of the work holds the interpreter's lock, so more would only wait.

Block = tuple[IndexedFile, int]


def worthwhile(job: Search, files: Mapping[int, IndexedFile]) -> bool:
    """Coarse embeddings say nothing of levels, nor of how long a sound stays away."""
    rules = [query.rule for query in job.queries if query.rule]
    if job.top_k is None or any("quiet" in rule.kinds() or not rule.wanted() for rule in rules):
        return False
    blocks = sum(file.blocks for file in files.values())
    return max(blocks / 10, len(files)) > _budget(job)


def search_likely(
    job: Search,
    catalogue: Catalogue,
    files: Mapping[int, IndexedFile],
    stretches: int | None = None,
    aim: float | None = None,
    passed_over: Sequence[tuple[int, float, float]] = (),
) -> Results:
    """With an `aim`, it looks where the log-odds are nearest to that, and not highest.

    Spans of files that are to be `passed_over` are looked at last.
    """
    results = Results([query.name for query in job.queries], exhaustive=False)
    # Whether there are several decides how moments are ranked and shown.
    for file in list(files.values())[:2]:
        results.files[file.name] = file.searched
    dull = {
        (file, block)
        for file, start, end in passed_over
        for block in range(int(start // BLOCK_SECONDS), int(end // BLOCK_SECONDS) + 1)
    }
    in_a_stretch, moments = replace(job, top_k=STANDARD_COUNT), []
    for first in range(0, len(job.queries), QUERIES_A_SCAN):
        queries = job.queries[first:][:QUERIES_A_SCAN]
        places, scores = _scan(job, queries, catalogue)
        for query, own in zip(queries, scores, strict=True):
            order = np.argsort(-own if aim is None else abs(own - aim), kind="stable")
            likeliest = (tuple(places[index].tolist()) for index in order)
            seeds = ((files[p[0]], p[1]) for p in _last(likeliest, dull) if p[0] in files)
            search = _Stretches(in_a_stretch, query, results)
            moments += search.moments(seeds, stretches or _budget(job))
    return job.ranked(results, sorted(moments, key=lambda moment: -moment.score))


def _last(
    places: Iterable[tuple[int, ...]], dull: Set[tuple[int, int]]
) -> Iterator[tuple[int, ...]]:
    """The same places, with the dull ones at the end: they may hold other moments too."""
    yield from (place for place in places if place not in dull)
    yield from sorted(dull)


def _budget(job: Search) -> int:
    return STRETCHES + STRETCHES_A_MOMENT * (job.top_k or 0)


def _scan(job: Search, queries: Sequence[Query], catalogue: Catalogue) -> tuple[Ints, Floats]:
    """Every block's file and number, (blocks, 2), and its best second, (queries, blocks)."""
    vectors = np.concatenate([query.vectors for query in queries])
    cuts = np.cumsum([len(query.vectors) for query in queries])[:-1]
    block_bytes, inputs = (
        BLOCK_SECONDS * (vectors.shape[1] - 1),
        job.scorer.settings.alignment_inputs,
    )

    def scan(page: list[tuple[int, int, bytes]]) -> tuple[Ints, Floats]:
        parts = np.array(
            [(file, first, len(coarse) // block_bytes) for file, first, coarse in page]
        )
        tracks = np.split(coarse_log_odds(b"".join(part[2] for part in page), vectors), cuts)
        # A sentence may seem to run on from one file into the next, which only adds a stretch.
        seconds = [
            combine(query.rule, own, None, inputs, coarse=True)[:, 0]
            for query, own in zip(queries, tracks, strict=True)
        ]
        return parts, np.reshape(seconds, (len(queries), -1, BLOCK_SECONDS)).max(2)

    threads = min(cores(), MAX_THREADS)
    parts, pages = zip(*ordered_map(scan, catalogue.coarse_pages(), threads), strict=True)
    files, firsts, counts = np.concatenate(parts).T
    blocks = np.arange(counts.sum()) + np.repeat(firsts + counts - counts.cumsum(), counts)
    return np.column_stack([np.repeat(files, counts), blocks]), np.hstack(pages)


@dataclass(frozen=True)
class _Stretches:
    """One query's. A stretch answers for the moments whose middle is in its core of blocks."""

    job: Search
    query: Query
    results: Results

    def moments(self, seeds: Iterator[Block], stretches: int) -> list[Moment]:
        """The likeliest `seeds` come first."""
        covered: dict[str, set[int]] = defaultdict(set)
        moments: list[Moment] = []
        left = LOOKS_A_STRETCH * stretches

        def is_new(file: IndexedFile, block: int) -> bool:
            return block < file.blocks and block not in covered[file.name]

        def look(seed: tuple[int, Block]) -> tuple[Block, range, Answer | None]:
            number, (file, block) = seed
            return seed[1], *self._answer(file, range(block - 1, block + 2), always=not number)

        # Threads look a few seeds ahead, so each is checked again when its turn comes.
        new = enumerate(seed for seed in seeds if is_new(*seed))
        for (file, block), core, answer in ordered_map(look, new, min(cores(), MAX_THREADS)):
            if not is_new(file, block):
                continue
            own = set(core) - covered[file.name]
            covered[file.name] |= own
            if answer:
                moments += self._collect(file, own, answer)
            if (left := left - (LOOKS_A_STRETCH if answer else 1)) <= 0:
                break
        return moments

    def _answer(self, file: IndexedFile, core: range, always: bool) -> tuple[range, Answer | None]:
        """The core grows until no moment in it runs on through a margin."""
        margin = SENTENCE_MARGIN_BLOCKS if self.query.rule else MARGIN_BLOCKS
        floor, rate = self.job.floor(self.query), int(file.timeline.frame_rate)
        while True:
            first, end = max(core.start - margin, 0), min(core.stop + margin, file.blocks)
            match = Match(self.job.scorer, file.read(first, end), self.query)
            if floor is not None and not always and match.alignment[:, 0].max() < floor:
                return core, None
            answer = match.answer(floor)
            # Half of a margin is left to the network, which cannot hear past the cut.
            near, far = margin * BLOCK_SECONDS * rate // 2, margin * BLOCK_SECONDS * rate
            inside = answer.evidence.presence > UNDER_WAY
            earlier = first > 0 and bool(inside[near : far + 1].all())
            later = end < file.blocks and bool(inside[-far - 1 : -near].all())
            if not (earlier or later):
                return core, answer
            core = range(core.start - earlier * len(core), core.stop + later * len(core))

    def _collect(self, file: IndexedFile, blocks: set[int], answer: Answer) -> list[Moment]:
        def is_own(moment: Moment) -> bool:
            return (moment.start + moment.end) // (2 * BLOCK_SECONDS) in blocks

        self.results.files[file.name] = file.searched
        return self.job.collect(answer, file.name, self.query.name, self.results, is_own)

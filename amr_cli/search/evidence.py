"""Everything that a model says about one query on one recording, before any span is chosen."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from amr_cli.crf.overlap import Overlaps
from amr_cli.crf.posterior import Posterior
from amr_cli.crf.potentials import Potentials
from amr_cli.crf.spans import Ranked
from amr_cli.encoders.recording import SPECTRUM, Recording
from amr_cli.model.scorer import Scorer
from amr_cli.query.inputs import QueryInputs
from amr_cli.query.query import Query
from amr_cli.query.tracks import NEVER
from amr_cli.query.tree import Sound
from amr_cli.support.arrays import Floats, sigmoid
from amr_cli.support.errors import AmrError
from amr_cli.support.timeline import Timeline

EDGE_COST, CALL_PRIOR = 2.0, 9.0
"""In nats. A call's edges are sure even where the call itself is doubtful."""


@dataclass(frozen=True)
class Evidence:
    """The network and the CRF run only when their results are asked for."""

    timeline: Timeline
    alignment: Floats
    """(L,): the log-odds that each frame, taken alone, matches."""
    run_network: Callable[[], Potentials | None]
    run_detr: Callable[[], Ranked]
    is_sentence: bool = False
    usual_frames: float | None = None
    """How long a hit should be, to judge by the query's examples."""

    @cached_property
    def potentials(self) -> Potentials | None:
        """None if the model has no CRF."""
        return self.run_network()

    @cached_property
    def posterior(self) -> Posterior:
        if self.potentials is None:
            raise AmrError("this model has no CRF; use --decoder detr or --decoder threshold")
        return Posterior(self.potentials)

    @cached_property
    def overlaps(self) -> Overlaps:
        return Overlaps(self.posterior)

    @property
    def presence(self) -> Floats:
        """(L,): the chance that each frame is inside a moment."""
        return sigmoid(self.alignment) if self.potentials is None else self.posterior.foreground


def score(recording: Recording, query: Query, scorer: Scorer, floor: float | None) -> Evidence:
    """A part is scored with its context, as it would be in a search of the whole.

    With a `floor`, the network runs only around the frames whose alignment reaches it.
    """
    timeline, inputs = recording.timeline, query_inputs(recording, query, scorer)
    rows = inputs.alignment.rows(timeline.start, timeline.end)

    def run_network() -> Potentials | None:
        if query.is_call:
            return _cropped(_of_a_call(inputs.alignment.values), rows)
        potentials = scorer.potentials(recording, inputs.for_memory, query.tokens, floor)
        if potentials is None:
            return None
        potentials.background[inputs.evaluator.forbidden()] -= NEVER
        return _cropped(potentials, rows)

    return Evidence(
        timeline,
        inputs.alignment.values[rows].astype(np.float64),
        run_network,
        run_detr=lambda: scorer.proposals(recording, inputs.for_memory[rows], query.tokens),
        is_sentence=query.is_sentence,
        usual_frames=query.tree.frames if isinstance(query.tree, Sound) else None,
    )


def query_inputs(recording: Recording, query: Query, scorer: Scorer) -> QueryInputs:
    if isinstance(query.tree, Sound) and query.tree.templates:
        from amr_cli.query.templates import call_log_odds

        if (spectrum := recording.streams.get(SPECTRUM)) is None:
            raise AmrError(
                f"{recording.name}: encode it with Model(slow={query.slow}) for this query"
            )
        track = call_log_odds(spectrum, query.tree.templates)
        own = replace(spectrum, values=track[:, None])
    else:
        own = scorer.log_odds(recording, query.vectors, query.tokens)
    return QueryInputs(own, query, recording, scorer.settings)


def _of_a_call(alignment: Floats) -> Potentials:
    """The network has learnt to bridge pauses and to doubt what is brief, so it is left out."""
    edges = np.full(len(alignment), -EDGE_COST)
    return Potentials(
        edges, edges.copy(), -(alignment.astype(np.float64) + CALL_PRIOR), touching=False
    )


def _cropped(potentials: Potentials, rows: slice) -> Potentials:
    """A sound that runs on past either end of the rows is cut there, not lost."""
    if (rows.start, rows.stop) == (0, len(potentials)):
        return potentials
    part = potentials.rows(rows)
    if part.separable:
        earlier, later = Overlaps(Posterior(potentials)).log_reach(rows.start, rows.stop)
        part.onset[0] += earlier
        part.offset[-1] += later
    return part

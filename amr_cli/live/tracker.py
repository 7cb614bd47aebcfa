"""One query on a stream: deciding, with a fixed lag, which moments have ended."""

from dataclasses import dataclass, replace

from amr_cli.crf.online import Past
from amr_cli.features.recording import Recording
from amr_cli.moments.evidence import Evidence
from amr_cli.moments.moment import Moment, confident
from amr_cli.query.query import Query
from amr_cli.search.collection import Search
from amr_cli.search.pipeline import Answer, Match
from amr_cli.support.timeline import Timeline

HELD_SECONDS = 40
"""Beyond the lag. It is as far back as a sentence's first sound is remembered."""
BEGUN_SECONDS = 2
METER_FRAMES = 5


@dataclass(frozen=True)
class LiveMoment(Moment):
    """Its `rank` counts a query's moments in the order of time."""

    final: bool = True
    """False for a sound that has begun. Its `end` is then only how far it has been heard."""


class Tracker:
    def __init__(self, job: Search, query: Query) -> None:
        self._job, self.query = job, query
        self._past, self._count = Past(), 0
        self._announced_until = -1.0
        self.level = 0.0
        """The chance that the sound is being heard now."""

    @property
    def first_needed(self) -> int:
        """The earliest frame that still bears on it."""
        return max(self._past.length - self._job.scorer.settings.reach, 0)

    def update(self, heard: Recording, lag: float, early: bool) -> list[LiveMoment]:
        """The moments that ended at least `lag` seconds ago, and if `early` one that has begun."""
        past, rate, now = self._past, heard.timeline.frame_rate, heard.timeline.end
        if past.length >= heard.timeline.first + heard.timeline.length:
            return []
        heard = heard.part(self.first_needed / rate, None)
        skipped = past.length - heard.timeline.first
        timeline = heard.timeline.crop(skipped, heard.timeline.length)
        evidence = Match(self._job.scorer, heard, self.query).answer().evidence
        recent = evidence.posterior.potentials.rows(slice(skipped, None))
        folded = Evidence(evidence.alignment[skipped:], past.fold(recent))
        answer = Answer(folded, timeline, bool(self.query.rule))
        self.level = float(answer.evidence.presence[-METER_FRAMES:].max())

        told = []
        for moment in self._confident(answer, heard.name):
            if moment.start <= timeline.start + 1e-3:
                moment = replace(moment, start=round(past.first_start(recent) / rate, 3))
            if moment.end <= now - lag + 1e-3:
                self._count += 1
                told.append(LiveMoment(**vars(replace(moment, rank=self._count))))
                # What has been told is settled, so the CRF goes on from its end.
                self._past = Past(Timeline(rate, moment.end).length)
                continue
            if early and moment.start <= now - BEGUN_SECONDS:
                if moment.start >= self._announced_until:
                    begun = replace(moment, rank=self._count + 1)
                    told.append(LiveMoment(**vars(begun), final=False))
                self._announced_until = max(self._announced_until, moment.end)
            break
        surplus = timeline.length - (HELD_SECONDS + lag) * rate
        if self._past is past and surplus >= 1:
            self._past = past.extended(recent, int(surplus))
        return told

    def _confident(self, answer: Answer, name: str) -> list[Moment]:
        """In the order of time."""
        job, floor = self._job, self._job.floor(self.query)
        if floor is not None and answer.evidence.alignment.max() < floor:
            return []
        found = answer.candidates(job.decoding, None).moments(
            name, self.query.name, job.calibration
        )
        return sorted(confident(found, job.min_confidence), key=lambda moment: moment.start)

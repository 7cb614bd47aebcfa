"""One query on a stream: deciding, with a fixed lag, which moments have ended."""

import math
from dataclasses import dataclass, replace

from amr_cli.crf.online import Past
from amr_cli.encoders.recording import Recording
from amr_cli.query.query import Query
from amr_cli.search.find import SearchSettings, find_moments
from amr_cli.search.moment import Moment
from amr_cli.support.timeline import Timeline

HELD_SECONDS = 40
"""Beyond the lag. It is as far back as a sentence's first sound is remembered."""
BEGUN_SECONDS = 2
METER_SECONDS = 1


@dataclass(frozen=True)
class LiveMoment(Moment):
    """Its `rank` counts a query's moments in the order of time."""

    final: bool = True
    """False for a sound that has begun. Its `end` is then only how far it has been heard."""


class Tracker:
    def __init__(self, query: Query, settings: SearchSettings) -> None:
        self.query, self._settings = query, settings
        self._past, self._count = Past(), 0
        self._announced_until = -1.0
        self.level = 0.0
        """The chance that the sound is being heard now."""

    @property
    def needed_from(self) -> float:
        """The earliest second that still bears on it."""
        manifest = self._settings.scorer.manifest
        return max(self._past.length - manifest.history, 0) / (
            manifest.frame_rate * self.query.slow
        )

    def update(self, heard: Recording, lag: float, early: bool) -> list[LiveMoment]:
        """The moments that ended at least `lag` seconds ago, and if `early` one that has begun."""
        past, rate, now = self._past, heard.timeline.frame_rate, heard.timeline.end
        if past.length >= heard.timeline.first + heard.timeline.length:
            return []
        heard = heard.part(self.needed_from, None)
        skipped = past.length - heard.timeline.first
        timeline = heard.timeline.crop(skipped, heard.timeline.length)
        evidence = self._settings.evidence(heard, self.query, floor=-math.inf)
        recent = evidence.posterior.potentials.rows(slice(skipped, None))
        # The CRF's state from before these frames is folded into the first of them.
        evidence = replace(
            evidence,
            timeline=timeline,
            alignment=evidence.alignment[skipped:],
            run_network=lambda: past.fold(recent),
        )
        self.level = float(evidence.presence[-round(METER_SECONDS * rate) :].max())

        told = []
        found = find_moments(heard, self.query, self._settings, evidence)
        for moment in sorted(found, key=lambda moment: moment.start):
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

"""`amr listen` against `amr search --all`: agreement, delay, processor time and memory.

Usage: python benchmarks/listen.py DATA [HOURS]    (on Linux; 24 hours by default)
"""

import resource
import sys
import time
from pathlib import Path

import numpy as np
from common import hardware, markdown

from amr_cli import Listener, Model, Moment
from amr_cli.audio.reading import read_mono
from amr_cli.datasets.annotations import read_annotations
from amr_cli.datasets.mixing.sample import SIREN, sample_recording
from amr_cli.datasets.sources import by_recording
from amr_cli.encoders.recording import FRAMES, Recording, Stream
from amr_cli.live.listener import LAG_SECONDS
from amr_cli.live.tracker import Tracker
from amr_cli.support.arrays import iou
from amr_cli.support.timeline import Timeline

RATE = 16_000
FURTHER = "a man speaking", "music", "a siren or a car horn", "birds chirping"


def matches(moment: Moment, others: list[Moment]) -> bool:
    spans = [(other.start, other.end) for other in others if other.query == moment.query]
    own = np.array([(moment.start, moment.end)])
    return bool(spans) and iou(own, np.array(spans)).max() >= 0.7


def on_mixtures(model: Model, mixed: Path) -> list[tuple[str, str]]:
    """Each recording's six queries. The first few get four more, for the processor time of ten."""
    back, extra, delays, early, busy = [], 0, [], [], []
    for number, asked in enumerate(by_recording(read_annotations(mixed / "queries.jsonl"))):
        (path,) = (mixed / "audio").glob(f"{asked[0].vid}.*")
        queries, samples = [item.query for item in asked], read_mono(path, RATE)
        listener = Listener(model, [*queries, *FURTHER * (number < 3)], early=True)
        began, live = time.process_time(), []
        for moment in listener.listen(np.split(samples, range(RATE, len(samples), RATE)), RATE):
            if moment.query in queries and moment.final:
                live.append(moment)
                delays.append(listener.seconds - moment.end)
            elif moment.query in queries:
                early.append(listener.seconds - moment.start)
        busy += [(time.process_time() - began) / listener.seconds] * (number < 3)
        offline = model.search(path, queries, top_k=None)
        back += [matches(moment, live) for moment in offline]
        extra += sum(not matches(moment, offline) for moment in live)

    def within(seconds: list[float]) -> str:
        share = np.mean(np.array(seconds) <= 6)
        return f"{share:.1%} of {len(seconds)} within 6 s; median {np.median(seconds):.1f} s"

    return [
        ("A search's moments that come back at IoU 0.7", f"{np.mean(back):.1%} of {len(back)}"),
        ("Others besides", f"{extra / len(back):.1%}"),
        ("From a moment's end to its line", within(delays)),
        ("From its start to its early line", within(early)),
        ("Ten queries", f"{np.mean(busy):.0%} of a core"),
    ]


def over_hours(model: Model, hours: float) -> tuple[str, str]:
    """Frames of a siren that fills all but the first and last minute, asked about every 10 s."""
    sample = model.encode(sample_recording(), sample_rate=RATE)
    rate, seconds = model.manifest.frame_rate, round(hours * 3600)
    quiet, siren = np.arange((SIREN[0] - 2) * rate), np.arange(SIREN[0] + 1, SIREN[1] - 1, 1 / rate)
    siren = (siren * rate).round().astype(int)
    tracker, told, megabytes = Tracker(model.query("siren"), model.settings()), [], []
    for now in range(10, seconds + 1, 10):
        first = round(tracker.needed_from * rate)
        frames = np.arange(first, now * rate)
        heard = (frames >= 60 * rate) & (frames < (seconds - 60) * rate)
        rows = np.where(heard, siren[frames % len(siren)], quiet[frames % len(quiet)])
        streams = {FRAMES: Stream(sample.frames[rows], rate, first)}
        recording = Recording("", streams, Timeline(rate, now, first))
        told += tracker.update(recording, LAG_SECONDS, early=False)
        if now in (600, seconds):
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            megabytes.append(pages * resource.getpagesize() / 1e6)
    spans = ", ".join(f"{moment.start:g} to {moment.end:g} s" for moment in told[:3])
    memory = "{:.0f} MB after ten minutes and {:.0f} MB at the end".format(*megabytes)
    return f"A siren of {hours:g} hours", f"{len(told)} told: {spans}; {memory}"


def main(shared: Path, hours: float) -> None:
    model = Model(device="cpu")
    rows = [over_hours(model, hours), *on_mixtures(model, shared / "bench" / "mixed")]
    print(f"On {hardware()}:\n\n{markdown(['Check', 'Result'], rows)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), float([*sys.argv[2:], 24][0]))

"""One self-contained web page, with a timeline and the sound of each hit."""

import base64
import gc
import io
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template

import av
import numpy as np

from amr_cli.audio.channels import to_mono
from amr_cli.audio.excerpts import excerpts
from amr_cli.output.labels import label_rows
from amr_cli.search.moment import Moment
from amr_cli.search.results import Results, SearchedFile, one_line
from amr_cli.support.arrays import Floats, peaks
from amr_cli.support.files import write_text
from amr_cli.support.timeline import clock

LONGEST_EXCERPT = 30
MOST_EXCERPTS = 200
HIGHEST_AUDIBLE_RATE = 48_000
TIMELINE_STEPS = 500
NUMBER_ROWS = 4
NUMBER_WIDTH = 0.03
"""Of each digit, as a share of the timeline on a phone."""


def write_page(results: Results, path: Path, pad: float) -> None:
    sounds = _sounds(results, pad)
    template = Template(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    if results.clocked:
        from amr_cli.output.report import report

        body = report(results, lambda moment: _player(moment, sounds.get(moment)))
    else:
        body = "".join(_section(results, query, sounds) for query in results.queries)
    write_text(path, template.substitute(title=_text(", ".join(results.queries)), body=body))


def _section(results: Results, query: str, sounds: dict[Moment, str]) -> str:
    heading = f"<h2>{_text(query)}</h2>"
    if not results.of(query):
        return f"<section>{heading}<p>Nothing found.</p></section>"
    timelines = "".join(_timeline(results, f, query) for f in results.files_with_hits(query))
    rows = "".join(_row(results, moment, sounds.get(moment)) for moment in results.of(query))
    headings = "".join(f"<th>{name}" for name in ("#", "", "Start", "End", "Confidence", "File"))
    return f"<section>{heading}{timelines}<table><tr>{headings}{rows}</table></section>\n"


def _timeline(results: Results, file: SearchedFile, query: str) -> str:
    start, end = file.timeline.start, file.timeline.end
    heights = peaks(results.curve(file.name, query), TIMELINE_STEPS)
    outline = "".join(f"V{100 - 95 * height:.0f}h1" for height in heights)
    moments, marks, numbers = results.of(query, file.name), "", ""
    centres = [((m.start + m.end) / 2 - start) / (end - start) for m in moments]
    rows = label_rows(centres, NUMBER_WIDTH * len(str(moments[-1].rank)), NUMBER_ROWS)
    for moment, centre, row in zip(moments, centres, rows, strict=True):
        marks += (
            f'<a href="#{_anchor(results, moment)}" title="{moment.rank}: {clock(moment.start)}" '
            f'style="left:{(moment.start - start) / (end - start):.3%};'
            f'width:{(moment.end - moment.start) / (end - start):.3%}"></a>'
        )
        if row is not None:
            numbers += f'<b style="left:{centre:.3%};top:{row}rem">{moment.rank}</b>'
    return (
        f'<figure><div><svg viewBox="0 0 {TIMELINE_STEPS} 100" preserveAspectRatio="none">'
        f'<path d="M0 100{outline}V100z"/></svg>{marks}{numbers}</div><figcaption>'
        f"<span>{clock(start, 0)}</span>"
        f"<span>{_text(file.name)}</span><span>{clock(end, 0)}</span></figcaption></figure>"
    )


def _player(moment: Moment, sound: str | None) -> str:
    if not sound:
        return ""
    cut = f" first {LONGEST_EXCERPT} s" * (moment.end - moment.start > LONGEST_EXCERPT)
    return f'<button>Play</button><audio preload="none" src="{sound}"></audio>{cut}'


def _row(results: Results, moment: Moment, sound: str | None) -> str:
    level = results.levels.get(moment)
    return (
        f'<tr id="{_anchor(results, moment)}"><td>{moment.rank}<td>{_player(moment, sound)}'
        f"<td>{clock(moment.start)}<td>{clock(moment.end)}"
        f'<td><meter value="{moment.confidence}"></meter> {moment.confidence:.0%}'
        f"<td>{_text(moment.file)}"
        + (f"<br><q>{_text(moment.text)}</q>" if moment.text else "")
        + ("<br>RMS {} dBFS, peak {} dBFS\n".format(*level) if level else "\n")
    )


def _anchor(results: Results, moment: Moment) -> str:
    return f"hit-{results.queries.index(moment.query)}-{moment.rank}"


def _text(text: str) -> str:
    return escape(one_line(text))


def _sounds(results: Results, pad: float) -> dict[Moment, str]:
    """The best hits as data URLs."""
    best = sorted(results.moments, key=lambda moment: moment.rank)[:MOST_EXCERPTS]
    sounds = {}
    names = dict.fromkeys(moment.file for moment in best)
    for file, source in results.with_audio(results.files[name] for name in names):
        moments = [moment for moment in best if moment.file == file.name]
        spans = [(m.start - pad, min(m.end, m.start + LONGEST_EXCERPT) + pad) for m in moments]
        for index, samples, rate in excerpts(source, spans, results.track):
            rate //= playing_slow(rate, results.slow)
            samples = samples[: round((LONGEST_EXCERPT + 2 * pad) * rate)]
            encoded = base64.b64encode(audible_mp3(samples, rate, results.channel)).decode()
            sounds[moments[index]] = f"data:audio/mpeg;base64,{encoded}"
    return sounds


def playing_slow(sample_rate: int, slow: int) -> int:
    """A bat is played as slowly as it was heard. What people can hear is played as it is."""
    return slow if sample_rate > HIGHEST_AUDIBLE_RATE else 1


def audible_mp3(samples: Floats, rate: int, channel: int | None) -> bytes:
    """Brought to a level that can be heard, in the one format that every browser plays."""
    mono = samples[:, channel - 1] if channel else to_mono(samples)
    levelled = (mono * (0.7 / max(np.abs(mono).max(), 1e-6))).astype(np.float32)
    frame = av.AudioFrame.from_ndarray(levelled[None], format="flt", layout="mono")
    frame.sample_rate = rate
    encoded = io.BytesIO()
    gc.collect(1)  # PyAV's last resampler holds a whole excerpt, in a reference cycle.
    with av.open(encoded, "w", format="mp3") as container:
        stream = container.add_stream("mp3", rate=32_000, layout="mono", bit_rate=64_000)
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return encoded.getvalue()

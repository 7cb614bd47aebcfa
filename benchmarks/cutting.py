"""`amr cut` on an hour: whether picture and sound stay in step, its memory, and its speed.

Usage: python benchmarks/cutting.py DATA WORK    (with ffmpeg)

The video has a flash and a beep together every ten seconds, and has 100 cuts between them.
"""

import json
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
from common import command, hardware, markdown, measure

from amr_cli.audio.reading import read_mono

RATE, CUTS = 48_000, 100
FLASH = "color=s=160x90:r=30000/1001:d={seconds},negate=enable='lt(mod(n,300),6)'"
BEEP = "aevalsrc='sin(6000*t)*lt(mod(t,10.01),0.2)':s=48000:d={seconds}"


def ffmpeg(*arguments: object) -> None:
    subprocess.check_call(["ffmpeg", "-v", "error", "-y", *map(str, arguments)])


def write_list(path: Path, seconds: int) -> Path:
    rng = np.random.default_rng(0)
    starts = 10.01 * np.linspace(0, seconds // 10 - 3, CUTS).round() + rng.uniform(1, 7, CUTS)
    rows = ({"start": start, "end": start + rng.uniform(0.1, 1)} for start in starts)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def last_offset(path: Path) -> float:
    """Milliseconds by which the last beep comes after its flash."""
    with av.open(path) as file:
        lit = [f.time for f in file.decode(video=0) if f.to_ndarray()[0, 0] > 128]
    flash = min(time for time in lit if time > lit[-1] - 1)
    around = read_mono(path, RATE)[round((flash - 0.5) * RATE) :]
    return 1000 * (np.argmax(abs(around) > 0.3) / RATE - 0.5)


def main(shared: Path, work: Path) -> None:
    work.mkdir(parents=True, exist_ok=True)
    rows, out = [], work / "out.mp4"
    for seconds in (360, 3600):
        if not (video := work / f"{seconds}.mp4").exists():
            inputs = (
                ("-f", "lavfi", "-i", graph.format(seconds=seconds)) for graph in (FLASH, BEEP)
            )
            ffmpeg(*(word for one in inputs for word in one), "-preset", "veryfast", video)
        listing = write_list(work / "cuts.jsonl", seconds)
        run = measure(command("cut", video, "--from", listing, "-o", out, "--overwrite"))
        rows.append([seconds // 60, *(f"{x:.1f}" for x in (*run, last_offset(out)))])
    print(markdown(["Minutes of video", "Seconds", "Memory, MB", "Sound is late by, ms"], rows))

    rows, wav = [], work / "hour.wav"
    for rate, channels in ((16_000, 1), (48_000, 2)):
        looped = "-stream_loop", 179, "-i", shared / "inputs" / "dog.wav"
        ffmpeg(*looped, "-ar", rate, "-ac", channels, wav)
        search = measure(command("search", wav, "dog barking", "--no-cache"))
        cut = measure(command("cut", wav, "--from", listing, "-o", work / "out.wav", "--overwrite"))
        rows.append([rate, channels, f"{search.seconds:.1f}", f"{cut.seconds:.1f}"])
    print(markdown(["Hz", "Channels", "Search, s", "Cut, s"], rows), hardware())


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))

"""The processor time of queries and of the first search, beside an earlier commit's.

Usage: python benchmarks/against_release.py SHARED WORK [COMMIT]    (on Linux, in a git checkout)

Each side searches with its own default model. Today's code also runs the earlier model, so that
the gain in the code can be told from that in the model.
"""

import json
import os
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
from common import command, hardware, markdown

from amr_cli.audio.reading import read_mono
from amr_cli.datasets.vocabulary import Vocabulary
from amr_cli.support.files import remove

ROOT = Path(__file__).parent.parent
RATE = 16_000
ONE_MORE_QUERY = """
import sys, time
from amr_cli import Model
model = Model(sys.argv[1])
recording = model.encode(sys.argv[2], start=5, end=15)
model.search(recording, "warming up")
began = time.process_time()
for query in sys.argv[3:]:
    model.search(recording, query)
print(1000 * (time.process_time() - began) / len(sys.argv[3:]))
"""


@dataclass(frozen=True)
class Side:
    code: Path
    model: Path
    cache: Path

    def start(self, arguments: list[str]) -> "subprocess.Popen[str]":
        environment = os.environ | {"AMR_CACHE_DIR": str(self.cache), "AMR_MODEL": str(self.model)}
        with (self.cache.parent / "messages.txt").open("a") as messages:
            return subprocess.Popen(
                arguments,
                cwd=self.code,
                env=environment,
                stdout=subprocess.PIPE,
                stderr=messages,
                text=True,
            )

    def output(self, arguments: list[str]) -> str:
        return self.start(arguments).communicate()[0]

    def seconds(self, *commands: list[str]) -> float:
        """The processor time of commands that run at once."""
        before = sum(os.times()[2:4])
        for process in [self.start(arguments) for arguments in commands]:
            if not process.communicate()[0]:
                sys.exit(f"found nothing; see {self.cache.parent / 'messages.txt'}")
        return sum(os.times()[2:4]) - before


def measure(side: Side, shared: Path, ten_minutes: Path, queries: list[str]) -> dict[str, str]:
    dog, mixed = shared / "inputs" / "dog.wav", shared / "bench" / "mixed"
    search = command("search", dog, "dog barking")
    side.output([*search, "--engine=torch"])  # Downloads the encoders.
    remove(side.cache)
    first = side.seconds(search)
    remove(side.cache)
    remove(messages := side.cache.parent / "messages.txt")
    side.seconds(*[search] * 4)
    preparations = messages.read_text().count("preparing the audio encoder")

    script = [sys.executable, "-c", ONE_MORE_QUERY, str(side.model), str(dog), *queries[:300]]
    one_more = statistics.median(float(side.output(script)) for _ in range(3))
    side.output(command("index", ten_minutes))
    many = side.seconds(command("search", ten_minutes, *(f"--query={text}" for text in queries)))
    data = "--annotations", mixed / "queries.jsonl", "--audio-dir", mixed / "audio"
    figures = json.loads(side.output(command("evaluate", *data, "--json")))
    return {
        "One more query on an encoded 10 s clip": f"{one_more:.1f} ms",
        "1,000 queries on ten cached minutes": f"{many:.1f} s",
        "The first search, after the download": f"{first:.1f} s",
        "Preparations by four first searches at once": str(preparations),
        "`bench/mixed` R1@0.7, mAP": f"{figures['R1@0.7']:.1f}, {figures['mAP']:.1f}",
    }


def main(shared: Path, work: Path, commit: str) -> None:
    earlier = work / commit
    earlier.mkdir(parents=True, exist_ok=True)
    archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", earlier], input=archive, check=True)
    recordings = sorted((shared / "bench" / "mixed" / "audio").iterdir())[:6]
    ten_minutes = work / "ten-minutes.wav"
    soundfile.write(ten_minutes, np.concatenate([read_mono(r, RATE) for r in recordings]), RATE)
    sounds = Vocabulary.read(ROOT / "models" / "sounds.toml").sounds.values()
    captions = sorted({caption for sound in sounds for caption in sound.captions})
    queries = np.random.default_rng(0).permutation(captions)[:1000].tolist()

    sides = {
        commit: Side(earlier, earlier / "models" / "default", work / "cache"),
        "Today, on its model": Side(ROOT, earlier / "models" / "default", work / "cache"),
        "Today": Side(ROOT, ROOT / "models" / "default", work / "cache"),
    }
    columns = [measure(side, shared, ten_minutes, queries) for side in sides.values()]
    rows = [(name, *(column[name] for column in columns)) for name in columns[0]]
    print(f"On {hardware()}:\n\n{markdown(['Processor time', *sides], rows)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve(), [*sys.argv[3:], "34b6078"][0])

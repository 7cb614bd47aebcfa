"""Our MS-CLAP encoders against the `msclap` package, on one random checkpoint.

Usage: python benchmarks/msclap_check.py DATA WORK

`msclap` needs NumPy 1 and transformers 4, so it is installed apart, in WORK/venv.
"""

import subprocess
import sys
import venv
from pathlib import Path

import numpy as np
import torch

from amr_cli.audio.reading import read_mono
from amr_cli.encoders.msclap import MAX_TOKENS, MsClapAudioEncoder, MsClapTextEncoder
from amr_cli.encoders.specs import EncoderPair

TOLERANCE = 1e-4
TEXTS = ["dog", "A man talks, then a door slams.", "Bang ! A café's bell rings!"]
INSTALLS = (
    [f"torch=={torch.__version__.split('+')[0]}", "numpy<2", "transformers<5", "librosa<0.11"],
    ["--no-deps", "msclap", "torchlibrosa"],
)


def reference_python(folder: Path) -> Path:
    if not (folder / "bin" / "python").exists():
        venv.create(folder, with_pip=True)
    for packages in INSTALLS:
        subprocess.run([folder / "bin" / "pip", "install", "--quiet", *packages], check=True)
    return folder / "bin" / "python"


def main(shared: Path, work: Path) -> None:
    pair, python = EncoderPair.named(f"msclap:{work}"), reference_python(work / "venv")
    rate = pair.audio.framing.sample_rate
    barks = read_mono(shared / "inputs" / "dog.wav", rate)[6 * rate : 14 * rate].reshape(-1, rate)
    seconds = np.concatenate([barks, np.zeros_like(barks[:1])])
    np.savez(work / "inputs.npz", seconds=seconds, texts=TEXTS)
    subprocess.run([python, Path(__file__).with_name("msclap_reference.py"), work], check=True)

    expected = np.load(work / "reference.npz")
    audio = MsClapAudioEncoder(pair.audio, "cpu").embeddings(seconds)
    plain = MsClapTextEncoder(pair.text, "cpu")
    padded = MsClapTextEncoder(pair.text.model_copy(update={"padded_to": MAX_TOKENS}), "cpu")
    compared = {
        "Audio embeddings": (audio, expected["audio"]),
        "Token states": (
            np.vstack([*map(plain.states, TEXTS)]),
            expected["text"][expected["mask"] > 0],
        ),
        "Token states with padding": (np.stack([*map(padded.states, TEXTS)]), expected["text"]),
    }
    errors = {name: np.abs(ours - theirs).max() for name, (ours, theirs) in compared.items()}
    for name, (_, theirs) in compared.items():
        print(f"{name}: differ by at most {errors[name]:.1e}, at an RMS of {theirs.std():.2f}")
    sys.exit(int(max(errors.values()) > TOLERANCE))


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))

"""What a user would write: the whole Whisper encoder on 30 s windows, and MiniLM.

It only encodes, which flatters it. Usage: python benchmarks/baseline.py AUDIO_16KHZ QUERY
"""

import sys

import soundfile
import torch
from transformers import AutoModel, AutoTokenizer, WhisperFeatureExtractor, WhisperModel

from amr_cli.encoders.specs import PINNED_REVISIONS

WHISPER, MINILM = "openai/whisper-base", "sentence-transformers/all-MiniLM-L6-v2"


@torch.inference_mode()
def main(path: str, query: str) -> None:
    extractor = WhisperFeatureExtractor.from_pretrained(WHISPER, revision=PINNED_REVISIONS[WHISPER])
    encoder = WhisperModel.from_pretrained(WHISPER, revision=PINNED_REVISIONS[WHISPER]).encoder
    tokens = AutoTokenizer.from_pretrained(MINILM, revision=PINNED_REVISIONS[MINILM])(
        query, return_tensors="pt"
    )
    text = AutoModel.from_pretrained(MINILM, revision=PINNED_REVISIONS[MINILM])(
        **tokens
    ).last_hidden_state
    frames = []
    for window in soundfile.blocks(path, 30 * 16_000, dtype="float32"):
        spectrum = extractor(window, sampling_rate=16_000, return_tensors="pt").input_features
        frames.append(encoder(spectrum).last_hidden_state[0])
    print(torch.cat(frames).shape, text.shape)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Saves a randomly initialised MS-CLAP, and what its authors' code makes of some audio and text.

msclap_check.py runs this, in an environment that has `msclap` and not amr.
Usage: python benchmarks/msclap_reference.py WORK
"""

import sys
from pathlib import Path
from unittest.mock import MagicMock, patch

import numpy as np
import torch
from transformers import AutoTokenizer, GPT2Config, GPT2Model

sys.modules["torchaudio"] = sys.modules["torchaudio.transforms"] = MagicMock()  # Reads files only.
from msclap import CLAP  # noqa: E402


def main(work: Path) -> None:
    torch.manual_seed(0)
    checkpoint = work / "CLAP_weights_2023.pth"
    torch.save({"model": {}}, checkpoint)
    tokenizer = AutoTokenizer.from_pretrained("openai-community/gpt2")
    with (
        patch("transformers.AutoModel.from_pretrained", lambda _: GPT2Model(GPT2Config())),
        patch("transformers.AutoTokenizer.from_pretrained", lambda _: tokenizer),
    ):
        wrapper = CLAP(checkpoint, version="2023")
    model = wrapper.clap
    with torch.no_grad():
        # Fresh biases and norms are all alike, which would hide one in the wrong place.
        for weight in model.parameters():
            weight += 0.02 * torch.randn_like(weight) * weight.requires_grad
        levels = model.audio_encoder.base.htsat.bn0
        levels.running_mean.uniform_(-30, -10)
        levels.running_var.uniform_(100, 300)
        torch.save({"model": model.state_dict()}, checkpoint)

        inputs = np.load(work / "inputs.npz")
        audio = model.audio_encoder.base(torch.tensor(inputs["seconds"]))["embedding"]
        tokens = wrapper.preprocess_text(inputs["texts"].tolist())
        text = model.caption_encoder.base(**tokens)[0]
    np.savez(work / "reference.npz", audio=audio, text=text, mask=tokens["attention_mask"])


if __name__ == "__main__":
    main(Path(sys.argv[1]))

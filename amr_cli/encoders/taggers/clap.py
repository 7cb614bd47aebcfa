"""CLAP as a tagger with no fixed classes."""

from collections.abc import Sequence

import numpy as np

from amr_cli.encoders.clap import ClapAudioEncoder, ClapTextEncoder, similarity_scale
from amr_cli.encoders.specs import ClapAudioSpec, ClapTextSpec
from amr_cli.encoders.taggers.interface import SoundReader, stream_name
from amr_cli.support.arrays import Floats


class ClapTagger(ClapAudioEncoder):
    """CLAP only compares texts, so a text's log-odds are taken against the texts in `rivals`."""

    labels: tuple[str, ...] = ()

    def __init__(self, source: str, rivals: Sequence[str], device: str) -> None:
        super().__init__(ClapAudioSpec(source=source, frame_rate=1), device)
        self.stream = stream_name(self.identity)
        spec = ClapTextSpec(source=source)
        self._text, self._scale = ClapTextEncoder(spec, device), similarity_scale(spec, device)
        self._rivals = np.concatenate([self._text.encode(text) for text in rivals])

    def reader_for(self, text: str, tags: Sequence[str]) -> SoundReader:
        texts = self._scale * np.concatenate([self._text.encode(text), self._rivals])

        def log_odds(features: Floats) -> Floats:
            logits = features @ texts.T
            odds: Floats = logits[:, 0] - np.logaddexp.reduce(logits[:, 1:], axis=1)
            return odds

        return log_odds

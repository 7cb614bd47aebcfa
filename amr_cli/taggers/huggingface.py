"""One of transformers' audio classifiers, such as AST."""

import torch
from transformers import AutoFeatureExtractor, AutoModelForAudioClassification

from amr_cli.encoders.hub import fetch, quiet_transformers
from amr_cli.encoders.specs import EncoderSpec
from amr_cli.support.arrays import Floats
from amr_cli.support.errors import AmrError
from amr_cli.taggers.interface import Classifier

CLIP_SECONDS = 2


class TransformersTagger(Classifier):
    def __init__(self, source: str, frame_rate: int, device: str) -> None:
        quiet_transformers()
        folder = fetch(source)
        try:
            self._extractor = AutoFeatureExtractor.from_pretrained(folder)
            self._model, loading = AutoModelForAudioClassification.from_pretrained(
                folder, dtype=torch.float32, output_loading_info=True
            )
        except (OSError, ValueError) as error:
            raise AmrError(
                f"{source}: not an audio classifier that transformers can load"
            ) from error
        if loading["missing_keys"]:
            raise AmrError(f"{source}: has no trained classifier on top of its encoder")
        self._model.to(device)
        names, rate = self._model.config.id2label, self._extractor.sampling_rate
        labels = [names[index] for index in range(len(names))]
        super().__init__(
            labels, rate, CLIP_SECONDS * rate, frame_rate, EncoderSpec(source=source).identity()
        )

    @torch.inference_mode()
    def _classify(self, clips: Floats) -> Floats:
        rate = self.framing.sample_rate
        inputs = self._extractor(list(clips), sampling_rate=rate, return_tensors="pt")
        logits: Floats = self._model(**inputs.to(self._model.device)).logits.cpu().numpy()
        return logits

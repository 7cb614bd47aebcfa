"""One of transformers' audio classifiers, such as AST."""

import torch
from transformers import AutoFeatureExtractor, AutoModelForAudioClassification

from amr_cli.encoders.hub import fetch, quiet_transformers
from amr_cli.encoders.specs import EncoderSpec
from amr_cli.encoders.taggers.interface import Classifier
from amr_cli.support.arrays import Floats
from amr_cli.support.errors import AmrError

CLIP_SECONDS = 2
AST_FRAME_RATE = 100
AUDIOSET_LABELS = frozenset({"Speech", "Music", "Inside, small room"})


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
        names, rate = self._model.config.id2label, self._extractor.sampling_rate
        labels = [names[index] for index in range(len(names))]
        self._multi_label = _is_multi_label(self._model.config.problem_type, labels)
        if self._model.config.model_type == "audio-spectrogram-transformer":
            self._shorten_ast()
        self._model.to(device)
        identity = EncoderSpec(source=source).identity()
        super().__init__(labels, rate, CLIP_SECONDS * rate, frame_rate, identity)

    @torch.inference_mode()
    def _classify(self, clips: Floats) -> Floats:
        rate = self.framing.sample_rate
        inputs = self._extractor(list(clips), sampling_rate=rate, return_tensors="pt")
        logits = self._model(**inputs.to(self._model.device)).logits.double()
        if not self._multi_label:
            # Only differences between these logits mean anything: take each class against the rest.
            logits = logits.softmax(1).logit(eps=1e-12)
        log_odds: Floats = logits.float().cpu().numpy()
        return log_odds

    def _shorten_ast(self) -> None:
        """AST pads a clip to 10 s. This keeps only the positions that a clip of ours fills."""
        config, embeddings = self._model.config, self._model.base_model.embeddings
        bands, _ = embeddings.get_shape(config)
        length = min(config.max_length, CLIP_SECONDS * AST_FRAME_RATE)
        config.max_length = self._extractor.max_length = length
        _, steps = embeddings.get_shape(config)
        special, patches = embeddings.position_embeddings.tensor_split([2], dim=1)
        patches = patches.unflatten(1, (bands, -1))[:, :, :steps].flatten(1, 2)
        embeddings.position_embeddings = torch.nn.Parameter(torch.cat([special, patches], dim=1))


def _is_multi_label(problem_type: str | None, labels: list[str]) -> bool:
    """Models of AudioSet are multi-label but seldom say so. The others seldom are."""
    if problem_type:
        return problem_type == "multi_label_classification"
    return AUDIOSET_LABELS.issubset(labels)

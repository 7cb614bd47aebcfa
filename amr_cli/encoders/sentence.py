"""A sentence encoder of the BERT family, such as MiniLM."""

import torch
from torch import Tensor, nn
from transformers import AutoModel, AutoTokenizer

from amr_cli.encoders.hub import fetch, quiet_transformers
from amr_cli.encoders.interface import require_fits
from amr_cli.encoders.specs import SentenceSpec
from amr_cli.support.arrays import Floats


class TokenStates(nn.Module):
    def __init__(self, spec: SentenceSpec) -> None:
        super().__init__()
        quiet_transformers()
        folder = fetch(spec.source, spec.revision)
        self.tokenizer = AutoTokenizer.from_pretrained(folder)
        self.model = AutoModel.from_pretrained(folder, dtype=torch.float32)
        self.max_tokens: int = min(
            self.tokenizer.model_max_length, self.model.config.max_position_embeddings
        )
        self.eval().requires_grad_(False)

    def forward(self, token_ids: Tensor) -> Tensor:
        """(tokens,) -> (tokens, width)"""
        states: Tensor = self.model(token_ids[None]).last_hidden_state[0]
        return states


class SentenceEncoder:
    def __init__(self, spec: SentenceSpec, device: str) -> None:
        self.module = TokenStates(spec).to(device)
        self._device = device

    @torch.inference_mode()
    def encode(self, text: str) -> Floats:
        token_ids = self.module.tokenizer(text)["input_ids"]
        require_fits(text, token_ids, self.module.max_tokens)
        states: Floats = self.module(torch.tensor(token_ids, device=self._device)).cpu().numpy()
        return states

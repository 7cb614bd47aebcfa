"""Captions as mixtures of known sounds, for a model whose sounds all have names."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

SHRINKAGE = 0.3
SHARPNESS = 22.0
PULL_TO_MEAN = 0.3
ITERATIONS = 60


class Lexicon(nn.Module):
    """Each sound has a free vector, and a caption takes those of the sounds it is worded like.

    The wording is settled beforehand, so training is left only the sounds to learn. A network
    that must learn both from a few hundred sounds learns each more slowly.
    """

    centre: Tensor
    whitening: Tensor
    centroids: Tensor
    corrections: Tensor | None
    """(sounds, 2): what each sound adds to the shared gain, as a share of it, and to the bias."""

    def __init__(self, text_width: int, width: int, sounds: int, gains: bool = False) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(text_width))
        self.register_buffer("whitening", torch.eye(text_width))
        self.register_buffer("centroids", torch.zeros(sounds, text_width))
        self.register_buffer("corrections", torch.zeros(sounds, 2) if gains else None)
        self.vectors = nn.Parameter(0.03 * torch.randn(sounds, width))

    def forward(self, sentences: Tensor) -> Tensor:
        """Sums of token states (C, text_width) -> unit vectors (C, width)."""
        return self.mixed(self.shares(sentences))

    def shares(self, sentences: Tensor) -> Tensor:
        """(C, text_width) -> how far each caption means each sound, (C, sounds)."""
        return (SHARPNESS * self._whiten(sentences) @ self.centroids.T).softmax(-1)

    def ranking(self) -> Tensor:
        """(sounds, text_width + 1): weights on a unit sentence, and a bias, in `shares`' order."""
        weights = self.centroids @ self.whitening.T
        return torch.cat([weights, -weights @ self.centre[:, None]], dim=1)

    def mixed(self, shares: Tensor) -> Tensor:
        return functional.normalize(shares @ functional.normalize(self.vectors, dim=-1), dim=-1)

    @torch.no_grad()
    def fit(self, wordings: list[Tensor]) -> None:
        """From each sound's sentences. Whitening mutes what varies among one sound's wordings."""
        groups = [functional.normalize(sentences, dim=-1) for sentences in wordings]
        scatter = torch.cat([group - group.mean(0) for group in groups])
        variances, directions = torch.linalg.eigh(scatter.T @ scatter)
        shrunk = variances / variances.mean() + SHRINKAGE
        self.centre.copy_(torch.cat(groups).mean(0))
        self.whitening.copy_(directions / shrunk.sqrt() @ directions.T)
        self.centroids.copy_(self._told_apart(groups))

    @torch.no_grad()
    def add(self, row: int, sentences: Tensor) -> None:
        """A further sound, which starts as whatever its words meant before."""
        self.vectors[row] = self.forward(sentences).mean(0) * self.vectors[0].norm()
        self.centroids[row] = self._centroid(sentences) * self.centroids[:row].norm(dim=1).mean()

    def _told_apart(self, groups: list[Tensor]) -> Tensor:
        """Each sound's mean wording, moved to where it claims fewer of its neighbours' wordings."""
        means = torch.stack([self._centroid(group) for group in groups])
        wordings = self._whiten(torch.cat(groups))
        owners = torch.repeat_interleave(torch.tensor([len(group) for group in groups]))

        def loss(centroids: Tensor) -> Tensor:
            confusion = functional.cross_entropy(SHARPNESS * wordings @ centroids.T, owners)
            return confusion + PULL_TO_MEAN * (centroids - means).square().sum(1).mean()

        return minimise(loss, means)[0]

    def _whiten(self, sentences: Tensor) -> Tensor:
        centred = functional.normalize(sentences, dim=-1) - self.centre
        return functional.normalize(centred @ self.whitening, dim=-1)

    def _centroid(self, sentences: Tensor) -> Tensor:
        return functional.normalize(self._whiten(sentences).mean(0), dim=0)


@torch.enable_grad()
def minimise(loss: Callable[..., Tensor], *starts: Tensor) -> list[Tensor]:
    """The arguments at which a small convex `loss` is least, searched from `starts`."""
    unknowns = [start.clone().requires_grad_() for start in starts]
    optimiser = torch.optim.LBFGS(unknowns, max_iter=ITERATIONS, line_search_fn="strong_wolfe")

    def evaluate() -> Tensor:
        optimiser.zero_grad()
        value = loss(*unknowns)
        torch.autograd.backward(value)
        return value.detach()

    optimiser.step(evaluate)
    return [unknown.detach() for unknown in unknowns]

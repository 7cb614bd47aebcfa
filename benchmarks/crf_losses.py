"""Both CRF losses with their gradients: the scan against the plain recursion.

Usage: python benchmarks/crf_losses.py
"""

import statistics
import timeit

import numpy as np
import torch
from common import hardware

from amr_cli.crf.batched import BatchPotentials
from amr_cli.crf.losses import BatchPosterior

BATCH, FRAMES, SPANS = 32, 300, 3


def main() -> None:
    rng = np.random.default_rng(0)
    scores = torch.tensor(rng.normal(size=(3, BATCH, FRAMES)), dtype=torch.float32)
    mask = torch.ones(BATCH, FRAMES, dtype=torch.bool)
    edges = (np.sort(rng.choice(FRAMES, 2 * SPANS, replace=False)) for _ in range(BATCH))
    references = [row.reshape(SPANS, 2) for row in edges]

    def gradient(max_span: int | None) -> torch.Tensor:
        leaf = scores.clone().requires_grad_()
        posterior = BatchPosterior(BatchPotentials(*leaf, mask, max_span=max_span))
        loss = 10 * posterior.nll(references) + posterior.risk(references)
        return torch.autograd.grad(loss.sum(), leaf)[0]

    def milliseconds(max_span: int | None) -> float:
        return 1000 * statistics.median(
            timeit.repeat(lambda: gradient(max_span), number=1, repeat=9)
        )

    # A cap as long as the recording is the same model, but takes the plain recursion.
    gap = (gradient(None) - gradient(FRAMES)).abs().max()
    fast, plain = milliseconds(None), milliseconds(FRAMES)
    print(f"Batch {BATCH}, {FRAMES} frames, on {hardware()}; the gradients differ by {gap:.0e}")
    print(f"scan {fast:.0f} ms, plain recursion {plain:.0f} ms: {plain / fast:.1f} times as fast")


if __name__ == "__main__":
    main()

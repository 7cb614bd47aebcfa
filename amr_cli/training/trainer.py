"""The optimisation loop, on one process or many."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from typing import cast

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from amr_cli.network.network import Network
from amr_cli.support.errors import AmrError
from amr_cli.support.progress import progress
from amr_cli.training.batches import Batches
from amr_cli.training.objective import AlignmentObjective
from amr_cli.training.optimiser import Optimiser
from amr_cli.training.run_folder import Checkpoint, RunFolder

log = logging.getLogger(__name__)

WARM_UP_SHARE = 0.05
STEPS_BETWEEN_RECORDS = 20
SECONDS_BETWEEN_CHECKPOINTS = 120

Review = Callable[[Network, int, float], float]
"""Given the averaged network, the step and the best merit so far: validate, keep the model if
it is better, and return its merit."""


class Trainer:
    def __init__(
        self,
        objective: AlignmentObjective,
        batches: Batches,
        folder: RunFolder,
        accelerator: Accelerator,
    ) -> None:
        self._batches, self._schedule = batches, batches.schedule
        self._folder, self._accelerator = folder, accelerator
        self._network = objective.to(accelerator.device).network
        self._averager = AveragedModel(self._network, multi_avg_fn=self._average)
        self._averager.update_parameters(self._network)  # Its first call only copies.
        self._averaged = cast(Network, self._averager.module.requires_grad_(False))
        # Weights that the loss has of its own are trained too, but not averaged or kept.
        self._own = dict(objective.named_parameters(recurse=False))
        weights = *self._network.parameters(), *self._own.values()
        self._trained = [weight for weight in weights if weight.requires_grad]
        rates = self._schedule.learning_rate, self._schedule.muon_rate
        optimiser = Optimiser(self._trained, *rates, self._schedule.weight_decay)
        self._objective, self._optimiser = accelerator.prepare(objective, optimiser)
        self._steps = batches.steps(accelerator.num_processes)
        self._step, self._best = 0, -math.inf

    def run(
        self, title: str, review: Review | None = None, reviews: int = 1, review_first: bool = False
    ) -> Network:
        """Returns the averaged network. `review_first` also reviews it before any step."""
        leader = self._accelerator.is_main_process
        if checkpoint := self._folder.load():
            self._restore(checkpoint)
            log.info("resuming %s at step %d of %d", title, self._step, self._steps)
        if leader:
            self._folder.rewind_log(self._step)
            if review and review_first and not self._step:
                self._best = review(self._averaged, 0, self._best)

        stops = np.linspace(0, self._steps, reviews + 1).round()
        last_saved = time.monotonic()
        with progress(title, self._steps - self._step, leader) as advance:
            while self._step < self._steps:
                losses = self._take_step()
                advance(1)
                if not leader:
                    continue
                if self._step % STEPS_BETWEEN_RECORDS == 0 or self._step in stops:
                    self._folder.log({"step": self._step, "losses": losses})
                if review and self._step in stops:
                    self._best = max(self._best, review(self._averaged, self._step, self._best))
                if (
                    self._step in stops
                    or time.monotonic() > last_saved + SECONDS_BETWEEN_CHECKPOINTS
                ):
                    self._folder.save(self._checkpoint())
                    last_saved = time.monotonic()
        self._accelerator.wait_for_everyone()
        return self._averaged

    def _take_step(self) -> dict[str, float]:
        accelerator, schedule = self._accelerator, self._schedule
        number = self._step * accelerator.num_processes + accelerator.process_index
        # Dropout is seeded afresh each step, so that a checkpoint needs no generator's state.
        torch.manual_seed(np.random.default_rng([self._batches.seed, 2, number]).integers(2**32))
        batch = self._batches.draw(number)
        self._objective.train()
        self._optimiser.optimizer.scale_rates(self._rate_factor())

        losses: dict[str, Tensor] = self._objective(batch)
        values = {name: round(loss.item(), 5) for name, loss in losses.items()}
        if broken := [name for name, value in values.items() if not math.isfinite(value)]:
            cause = "the run diverged; lower schedule.learning_rate"
            if not np.isfinite(batch.frames).all():
                cause = "their features are not finite"
            raise AmrError(
                f"step {self._step + 1}: the {' and '.join(broken)} loss is not finite on "
                f"{', '.join(dict.fromkeys(batch.names))}: {cause}"
            )
        accelerator.backward(sum(losses.values()))
        accelerator.clip_grad_norm_(self._trained, schedule.clip_norm)
        self._optimiser.step()
        self._optimiser.zero_grad()
        self._step += 1
        self._averager.update_parameters(self._network)
        return values

    def _rate_factor(self) -> float:
        """A linear rise, then a linear fall to nothing."""
        rise = (self._step + 1) / (WARM_UP_SHARE * self._steps)
        return min(rise, 1 - self._step / self._steps)

    def _average(self, means: Sequence[Tensor], weights: Sequence[Tensor], _: Tensor | int) -> None:
        # Early on the average is short, or it would be mostly the random start.
        decay = min(self._schedule.average, self._step / (self._step + 9))
        get_ema_multi_avg_fn(decay)(means, weights, None)

    def _checkpoint(self) -> Checkpoint:
        parts = {"network": self._network.state_dict(), "averaged": self._averaged.state_dict()}
        parts["objective"] = {name: weight.detach() for name, weight in self._own.items()}
        for index, moments in self._optimiser.state_dict()["state"].items():
            parts[f"optimiser/{index}"] = moments
        tensors = {f"{part}/{k}": v.cpu() for part in parts for k, v in parts[part].items()}
        scaler = self._accelerator.scaler
        fields = {"step": self._step, "best": self._best, "scaler": scaler and scaler.state_dict()}
        return Checkpoint(tensors, fields)

    def _restore(self, checkpoint: Checkpoint) -> None:
        self._network.load_state_dict(checkpoint.part("network"))
        self._averaged.load_state_dict(checkpoint.part("averaged"))
        for name, saved in checkpoint.part("objective").items():
            self._own[name].data.copy_(saved)
        moments = {i: checkpoint.part(f"optimiser/{i}") for i in range(len(self._trained))}
        state = {index: saved for index, saved in moments.items() if saved}
        self._optimiser.load_state_dict({**self._optimiser.state_dict(), "state": state})
        if self._accelerator.scaler and checkpoint.fields["scaler"]:
            self._accelerator.scaler.load_state_dict(checkpoint.fields["scaler"])
        self._step, self._best = checkpoint.fields["step"], checkpoint.fields["best"]

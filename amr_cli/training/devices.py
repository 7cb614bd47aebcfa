"""The device that a run trains on, and the other processes that it trains with."""

import os
from datetime import timedelta

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs, InitProcessGroupKwargs

from amr_cli.support.errors import AmrError

# The first process mixes and validates alone, for far longer than the usual ten minutes.
PATIENCE = timedelta(hours=24)


def make_accelerator(device: str, precision: str) -> Accelerator:
    chosen = torch.device(device)
    if chosen.type != "cpu" and chosen.index is not None:
        if int(os.environ.get("WORLD_SIZE", 1)) > 1:
            raise AmrError(
                f"--device {device} would put every process on one GPU; give --device "
                f"{chosen.type}, and choose among them with `accelerate launch --gpu_ids`"
            )
        os.environ["ACCELERATE_TORCH_DEVICE"] = device  # It has no argument for this.
        if chosen.type == "cuda":
            torch.cuda.set_device(chosen)
    return Accelerator(
        cpu=chosen.type == "cpu",
        mixed_precision=precision,
        kwargs_handlers=[
            # A loss that is switched off leaves its weights without a gradient.
            DistributedDataParallelKwargs(find_unused_parameters=True),
            InitProcessGroupKwargs(timeout=PATIENCE),
        ],
    )

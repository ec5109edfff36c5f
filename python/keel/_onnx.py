"""Exports a user's module, with the inputs and the output that a built-in policy has."""

import copy
import logging
import warnings
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from keel._errors import Error
from keel._networks import module_inputs
from keel._packing import Packing
from keel._recurrence import call
from keel._spaces import image_name


def best_choices(logits: Tensor, counts: list[int], masks: Tensor | None) -> Tensor:
    """[rows, actions], from as many logits for each action as the largest has."""
    table = logits.reshape(-1, len(counts), max(counts))
    parts = [table[:, index, :count] for index, count in enumerate(counts)]
    if masks is not None:
        allowed = masks.split_with_sizes(counts, 1)
        parts = [it.where(own, -torch.inf) for it, own in zip(parts, allowed, strict=True)]
    return torch.stack([part.argmax(1) for part in parts], 1)


class Deployed(nn.Module):
    def __init__(self, module: nn.Module, packing: Packing, facts: Mapping[str, Any]) -> None:
        super().__init__()
        self.module = module
        self._packing = packing
        self._facts = facts

    def forward(self, inputs: list[Tensor]) -> list[Tensor]:
        packing, facts, images = self._packing, self._facts, list(inputs)
        state = images.pop() if facts["state_size"] else None
        masks = images.pop() if facts["is_masked"] else None
        numbers = images.pop(0) if packing.size else images[0].flatten(1)[:, :0].float()
        if not facts["is_raw"] and packing.size:
            mean, scale = (
                torch.tensor(facts[key], dtype=torch.float64) for key in ("mean", "scale")
            )
            numbers = ((numbers - mean) * scale).float().clamp(-facts["clip"], facts["clip"])
        outputs, state = call(
            self.module, module_inputs(packing, numbers, images, facts["is_raw"]), state
        )
        action = self._action(outputs.float(), masks)
        return [action] if state is None else [action, state]

    def _action(self, outputs: Tensor, masks: Tensor | None) -> Tensor:
        packing, facts = self._packing, self._facts
        if packing.counts:
            choices = best_choices(outputs, packing.counts, masks)
            return choices if packing.counts[1:] else choices[:, 0]
        low, high = (torch.tensor(facts[key], dtype=torch.float32) for key in ("low", "high"))
        return outputs.reshape(-1, len(low)).maximum(low).minimum(high)


def module_to_onnx(module: nn.Module, packing: Packing, facts: Mapping[str, Any]) -> bytes:
    rows = 2  # The exporter takes a batch of 1 for a constant.
    inputs = {"observation": torch.zeros(rows, packing.size)} if packing.size else {}
    for path, image in packing.images:
        inputs[image_name(path)] = torch.zeros(
            rows, *image["shape"], dtype=getattr(torch, image["image"])
        )
    if facts["is_masked"]:
        inputs["action_mask"] = torch.ones(rows, sum(packing.counts), dtype=torch.bool)
    if facts["state_size"]:
        inputs["state"] = torch.zeros(rows, facts["state_size"])
    deployed = Deployed(copy.deepcopy(module).cpu(), packing, facts)
    deployed.training = False  # The module keeps the mode that it was trained in.
    batch = torch.export.Dim("batch")
    log = logging.getLogger("torch.onnx")
    level = log.level
    try:
        log.setLevel(logging.ERROR)
        with torch.no_grad(), warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                deployed,
                (list(inputs.values()),),
                input_names=list(inputs),
                output_names=["action", "next_state"] if facts["state_size"] else ["action"],
                dynamic_shapes=([{0: batch}] * len(inputs),),
                verbose=False,
            )
    except (ImportError, torch.onnx.OnnxExporterError) as error:
        raise Error(f"torch.onnx cannot export this module: {error.__cause__ or error}") from error
    finally:
        log.setLevel(level)
    assert program
    return bytes(program.model_proto.SerializeToString())

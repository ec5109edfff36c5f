"""A user's torch.nn.Module, as a function of tensors that the trainer owns."""

import copy
import threading
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.modules.dropout import _DropoutNd

from keel._errors import InputError
from keel._normalize import Normalize
from keel._packing import Packing
from keel._recurrence import outputs_and_state, state_size_of

# Numbers, images, whether the numbers are raw, and any recurrent state
Inputs = tuple[Tensor, list[Tensor], bool, Tensor | None]


def named_tensors(module: nn.Module) -> Iterator[tuple[str, Tensor]]:
    yield from module.named_parameters()
    yield from module.named_buffers()


def checksum(module: nn.Module) -> int:
    total = 0
    for _, tensor in named_tensors(module):
        total = zlib.crc32(tensor.detach().cpu().reshape(-1).view(torch.uint8).numpy().data, total)
    return total


def require_apart(policy: nn.Module, value_function: nn.Module) -> None:
    trained = {parameter for parameter in policy.parameters() if parameter.requires_grad}
    if trained & set(value_function.parameters()):
        raise InputError(
            "policy and value_function share a layer, whose fit to the returns would move the "
            "policy outside its trust region; give each its own, or freeze it"
        )


def module_inputs(
    packing: Packing | None, numbers: Tensor, images: list[Tensor], is_raw: bool
) -> Any:
    """Copies, since a module may scale its input in place."""
    pixels = [image.to(torch.float32, copy=True) for image in images]
    return packing.structured(numbers.clone(), pixels, is_raw) if packing else numbers.clone()


class Network:
    def __init__(self, module: nn.Module, role: str) -> None:
        if not isinstance(module, nn.Module):
            raise InputError(f"{role} must be a torch.nn.Module, not a {type(module).__name__}")
        for name, layer in module.named_modules():
            drops = isinstance(layer, _DropoutNd) and layer.p > 0
            if layer.training and (drops or isinstance(layer, _BatchNorm)):
                raise InputError(
                    f"{role}.{name} is {type(layer).__name__}, in training mode. The same weights "
                    "then give different outputs, so the KL divergence of a step cannot be "
                    "measured. Call .eval() on it, or remove it"
                )
            if isinstance(layer, Normalize):
                layer.in_keel = True
        self.role = role
        self.state_size = state_size_of(module, role)
        self.module = module
        self.packing: Packing | None = None  # A Python task's
        self._copy = copy.deepcopy(module).cpu()
        self._lock = threading.Lock()
        self._checksum = checksum(module)
        self.initial = [
            (name, tensor.detach(), tensor.requires_grad)
            for name, tensor in named_tensors(self._copy)
        ]

    def forward(self, tensors: list[Tensor], rows: Inputs) -> tuple[Tensor, Tensor | None]:
        given = {name: tensor for (name, _, _), tensor in zip(self.initial, tensors, strict=True)}
        inputs, state = module_inputs(self.packing, *rows[:3]), rows[3] if self.state_size else None
        arguments = (inputs,) if state is None else (inputs, state.clone())
        named = dict(given)
        with self._lock:  # functional_call swaps the module's tensors while it runs.
            result = torch.func.functional_call(self._copy, named, arguments)
        if changed := [name for name in given if named[name] is not given[name]]:
            raise InputError(
                f"{self.role} changes {changed[0]} in its forward pass, so a step's effect could "
                "not be measured. Put that layer in eval mode, or remove it"
            )
        outputs, state = outputs_and_state(result, state, self.role)
        return outputs.reshape(len(rows[0]), -1).float(), state

    def observe(
        self, tensors: list[Tensor], rows: Inputs, shared: Callable[[Tensor], Tensor]
    ) -> None:
        """Updates, among `tensors`, the statistics of each Normalize from what reaches it."""
        layers = [layer for layer in self._copy.modules() if isinstance(layer, Normalize)]
        if not layers:
            return
        with ExitStack() as hooks:
            for layer in layers:
                hooks.enter_context(
                    layer.register_forward_pre_hook(lambda own, seen: own.update(seen[0], shared))
                )
            self.forward(tensors, rows)

    @torch.no_grad()
    def take(self, weights: Mapping[str, bytearray]) -> None:
        """Gives the user's module the trainer's weights and statistics."""
        for name, tensor in named_tensors(self.module):
            if stored := weights[f"{self.role}/module/{name.replace('.', '/')}"]:
                tensor.copy_(torch.frombuffer(stored, dtype=tensor.dtype).view_as(tensor))
        self._checksum = checksum(self.module)

    def require_unedited(self) -> None:
        if checksum(self.module) != self._checksum:
            raise InputError(
                f"the weights of {self.role} were changed outside Keel, which would overwrite "
                "them; change them before you make the Trainer"
            )

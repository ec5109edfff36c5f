"""A user's torch.nn.Module, as a function of tensors that the trainer owns."""

import copy
import threading
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.modules.dropout import _DropoutNd

from keel._errors import InputError


class Network:
    def __init__(self, module: nn.Module, role: str) -> None:
        if not isinstance(module, nn.Module):
            raise InputError(f"{role} must be a torch.nn.Module, not a {type(module).__name__}")
        for name, layer in module.named_modules():
            if isinstance(layer, _BatchNorm) or (isinstance(layer, _DropoutNd) and layer.p > 0):
                raise InputError(
                    f"{role}.{name} is {type(layer).__name__}. With dropout or batch norm, the "
                    "same weights give different outputs, so the KL divergence of a step cannot "
                    "be measured. Remove it, or use LayerNorm"
                )
        self.role = role
        self.module = module
        self.shape: Sequence[int] = (-1,)
        self._copy = copy.deepcopy(module).cpu()
        self._lock = threading.Lock()
        self.initial = [
            (name, tensor.detach(), tensor.requires_grad)
            for name, tensor in [*self._copy.named_parameters(), *self._copy.named_buffers()]
        ]

    def forward(self, tensors: list[Tensor], rows: Tensor) -> Tensor:
        named = {name: tensor for (name, _, _), tensor in zip(self.initial, tensors, strict=True)}
        inputs = rows.reshape(len(rows), *self.shape)
        with self._lock:  # functional_call swaps the module's tensors while it runs.
            outputs = torch.func.functional_call(self._copy, named, (inputs,))
        if not isinstance(outputs, Tensor):
            raise InputError(f"{self.role} must return a tensor, not a {type(outputs).__name__}")
        return outputs.reshape(len(rows), -1)

    @torch.no_grad()
    def take(self, weights: Mapping[str, bytearray]) -> None:
        """Gives the user's module the trainer's weights."""
        for name, parameter in self.module.named_parameters():
            stored = weights[f"{self.role}/module/{name.replace('.', '/')}"]
            parameter.copy_(torch.frombuffer(stored, dtype=parameter.dtype).view_as(parameter))

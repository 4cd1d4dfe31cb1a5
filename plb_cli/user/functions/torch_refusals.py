"""The PyTorch modules whose copy would not be trained as the module itself is. Each is refused with the remedy."""

from collections.abc import Callable
from itertools import combinations
from typing import Any

import torch

from plb_cli.errors import InputError
from plb_cli.user.functions.replica import copy_of, tensors_in, trained


def require_supported(model: Any) -> None:
    """What can be told without running it."""
    if not isinstance(model, torch.nn.Module):
        raise InputError(f"the model must be a torch.nn.Module, not a {type(model).__name__}")
    for tensor in (*model.parameters(), *model.buffers()):
        if tensor.device.type != "cpu":
            raise InputError(f"the model must be on the CPU, but it is on {tensor.device}; pass model.cpu()")
        if torch.nn.parameter.is_lazy(tensor):
            raise InputError("the model has lazy layers, whose shapes are not set yet; call it once on the data first")
        if tensor.is_complex():
            raise InputError("the model's weights must be real; keep their real and imaginary parts apart")
    if not trained(model):
        raise InputError("the model has no parameter that requires a gradient")
    for name, parameter in model.named_parameters():
        if parameter.requires_grad and _has_hooks(parameter):
            raise InputError(
                f"the weight {name} has a hook, which a copy of the model does not get. Register it in a "
                "@plb_cli.torch_method, on the model that this is given"
            )


def _has_hooks(parameter: Any) -> bool:
    """A hook of our own is added for a moment, since its handle shows the others."""
    for register in (parameter.register_hook, parameter.register_post_accumulate_grad_hook):
        with register(lambda tensor: None) as handle:
            if len(handle.hooks_dict_ref()) > 1:
                return True
    return False


def require_untied(model: Any, forward_pass: Callable[[Any], object]) -> None:
    """A copy gives each tensor memory of its own. So no two may share memory, unless a forward pass renews one."""
    pairs = _sharing_memory(model)
    if not pairs:
        return
    duplicate = copy_of(model)
    before = dict(tensors_in(duplicate))
    forward_pass(duplicate)
    after = dict(tensors_in(duplicate))
    for pair in pairs:
        if all(after.get(name) is before[name] for name in pair):
            raise InputError(
                f"{pair[0]} and {pair[1]} are tied through shared memory, and a copy of the model would untie them. "
                "Keep one parameter, and take its view in forward, as in F.linear(x, self.encoder.weight.t())"
            )


def _sharing_memory(model: Any) -> list[tuple[str, str]]:
    """The names of the pairs of tensors whose memory overlaps, and of which at least one is trained."""
    dense = [(name, each) for name, each in tensors_in(model) if each.layout == torch.strided and each.numel()]
    spans = [(name, each, *_span(each)) for name, each in dense]
    pairs = []
    for (name, tensor, start, end), (other_name, other, other_start, other_end) in combinations(spans, 2):
        overlaps = start < other_end and other_start < end
        if overlaps and tensor is not other and (tensor.requires_grad or other.requires_grad):
            pairs.append((name, other_name))
    return pairs


def _span(tensor: Any) -> tuple[int, int]:
    """The address of its first byte, and the one after its last."""
    last = sum((length - 1) * stride for length, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return tensor.data_ptr(), tensor.data_ptr() + (last + 1) * tensor.element_size()

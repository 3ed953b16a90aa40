"""A model's loss on one example, as plain data: calls of PyTorch operators, and no code.

The graph is run on each example apart, so one image can change one clipped gradient and no more.
"""

import operator
from collections.abc import Callable
from typing import Any

import torch
from experiment import DEVICE
from torch import Tensor

# Beside these, every elementwise operator is allowed.
OPERATORS = """
    _adaptive_avg_pool2d _log_softmax _softmax _to_copy addmm affine_grid_generator alias amax amin
    arange argmax avg_pool2d bernoulli bmm cat clone constant_pad_nd convolution copy cumsum detach
    expand eye flip floor_divide full full_like gather gelu grid_sampler_2d hardswish hardtanh index
    index_select leaky_relu lift_fresh_copy linalg_vector_norm linspace logsumexp masked_fill max
    max_pool2d_with_indices mean min mm native_dropout native_group_norm native_layer_norm
    nll_loss_forward ones ones_like permute rand rand_like randint randn randn_like reflection_pad2d
    repeat replication_pad2d reshape roll scalar_tensor scatter select select_scatter slice
    slice_scatter split split_with_sizes squeeze stack std sum t transpose unbind unsqueeze
    upsample_bilinear2d upsample_nearest2d var var_mean where zeros zeros_like
"""
# What tracing records, and a stand-in that takes any layout and shows no stale memory.
_STAND_INS = {
    "view.default": "reshape.default",
    "_unsafe_view.default": "reshape.default",
    "empty_like.default": "zeros_like.default",
}

Call = dict[str, Any]


def _operator(name: str) -> Callable[..., Any]:
    if name == "getitem":
        return operator.getitem
    packet, overload = _STAND_INS.get(name, name).split(".")
    found: Any = getattr(getattr(torch.ops.aten, packet), overload)
    allowed = packet in OPERATORS.split() or torch.Tag.pointwise in found.tags
    if not allowed or found._schema.is_mutable:
        raise ValueError(f"The loss uses the operator {name}, which graph.py does not allow.")
    function: Callable[..., Any] = found
    return function


def trace(function: Callable[..., Tensor], *inputs: Tensor) -> tuple[list[Call], list[Tensor]]:
    """The calls that `function` makes, and the constant tensors that they use.

    A value is named by its place among the inputs, then the constants, then the calls' results.
    """
    from torch.fx.experimental.proxy_tensor import make_fx

    # The second pass removes the in-place calls, which the first finds inside composite operators.
    traced = make_fx(torch.func.functionalize(make_fx(function)(*inputs)))(*inputs)
    traced.graph.eliminate_dead_code()
    given, constants, called, (output,) = (
        [node for node in traced.graph.nodes if node.op == kind]
        for kind in ("placeholder", "get_attr", "call_function", "output")
    )
    places = {node: place for place, node in enumerate(given + constants + called)}

    def encode(value: Any) -> Any:
        if isinstance(value, torch.fx.Node):
            return {"value": places[value]}
        if isinstance(value, torch.device):
            return {"device": None}
        if isinstance(value, torch.dtype | torch.layout | torch.memory_format):
            return {"torch": str(value).removeprefix("torch.")}
        return [encode(each) for each in value] if isinstance(value, list | tuple) else value

    calls = [
        {
            "operator": node.target.__name__,
            "args": encode(node.args),
            "kwargs": {name: encode(value) for name, value in node.kwargs.items()},
        }
        for node in called
    ]
    calls.append({"operator": "sum.default", "args": encode(output.args), "kwargs": {}})
    return calls, [getattr(traced, node.target).detach() for node in constants]


def _decode(item: Any, values: list[Any]) -> Any:
    match item:
        case {"value": int(place)}:
            return values[place]
        case {"device": None}:
            return DEVICE
        case {"torch": str(name)} if isinstance(
            found := vars(torch).get(name), torch.dtype | torch.layout | torch.memory_format
        ):
            return found
        case list():
            return [_decode(each, values) for each in item]
    return item


def per_example_gradients(calls: list[Call], constants: list[Tensor]) -> Callable[..., Any]:
    """A function from weights, images and labels to each weight's gradients, a row an example."""
    operators = [_operator(call["operator"]) for call in calls]

    def loss(weights: list[Tensor], image: Tensor, label: Tensor) -> Tensor:
        values = [*weights, image[None], label[None], *constants]
        for function, call in zip(operators, calls, strict=True):
            kwargs = {name: _decode(item, values) for name, item in call["kwargs"].items()}
            values.append(function(*_decode(call["args"], values), **kwargs))
        return values[-1]

    gradients: Callable[..., Any]
    gradients = torch.vmap(torch.func.grad(loss), (None, 0, 0), randomness="different")
    return gradients

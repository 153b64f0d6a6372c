"""The ops for which PyTorch's ONNX exporter writes a graph that means something else.

tests/torch_ops_test.py finds them, with PyTorch's own samples of its ops.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from onnxscript import opset18 as op
from torch.utils import _pytree as pytree

from tenon._errors import UnsupportedError

aten = torch.ops.aten


def _scaled_sum(addend: Any, product: Any, beta: float, alpha: float) -> Any:
    """With a `beta` of 0 PyTorch never reads the addend, which may hold NaN."""
    result = product if alpha == 1 else op.Mul(product, op.CastLike(alpha, product))
    return result if beta == 0 else op.Add(op.Mul(addend, op.CastLike(beta, addend)), result)


def _add_product(self: Any, a: Any, b: Any, beta: float = 1, alpha: float = 1) -> Any:
    return _scaled_sum(self, op.MatMul(a, b), beta, alpha)


def _add_products(self: Any, a: Any, b: Any, beta: float = 1, alpha: float = 1) -> Any:
    return _scaled_sum(self, op.ReduceSum(op.MatMul(a, b), [0], keepdims=0), beta, alpha)


def _floor_divide_sizes(self: Any, other: Any) -> Any:
    """The exporter's truncates, which spoils the idiom `-(-n // k)`."""
    return op.Div(op.Sub(self, op.Mod(self, other)), other)


# These take the place of the exporter's own.
TRANSLATIONS = {
    aten.addbmm.default: _add_products,
    aten.addmv.default: _add_product,
    aten.baddbmm.default: _add_product,
    operator.floordiv: _floor_divide_sizes,
}

Arguments = Mapping[str, Any]


def _reads_other_memory(given: Arguments) -> bool:
    source = given["self"].meta["val"]
    has_offset = given["storage_offset"] is not None or source.storage_offset()
    return bool(has_offset or not source.is_contiguous())


def _uses_further_results(given: Arguments) -> bool:
    return any(item.users and item.args[1] > 0 for item in given["node"].users)


def _uses_saved_statistics(given: Arguments) -> bool:
    return not given.get("training") and _uses_further_results(given)


# By op: what the exporter gets wrong, and whether a node has that.
_WRONG: dict[str, tuple[str, Callable[[Arguments], object]]] = {
    "_native_batch_norm_legit": ("its saved statistics", _uses_saved_statistics),
    "_native_batch_norm_legit_no_training": ("its saved statistics", _uses_saved_statistics),
    "_scaled_dot_product_flash_attention_for_cpu": ("its logsumexp", _uses_further_results),
    "_upsample_bicubic2d_aa": ("antialiasing", lambda given: True),
    "_upsample_bilinear2d_aa": ("antialiasing", lambda given: True),
    "as_strided": ("a view of other memory", _reads_other_memory),
    "avg_pool2d": ("divisor_override", lambda given: given["divisor_override"]),
    "avg_pool3d": ("divisor_override", lambda given: given["divisor_override"]),
    "cross_entropy_loss": ("label_smoothing", lambda given: given["label_smoothing"]),
    "logit": ("an eps above 0.5", lambda given: (given["eps"] or 0) > 0.5),
    "native_batch_norm": ("its saved statistics", _uses_saved_statistics),
    "nll_loss_forward": ("its total weight", _uses_further_results),
    "scatter_reduce": ("a mean", lambda given: given["reduce"] == "mean"),
    "special_erfcx": ("large arguments", lambda given: True),
    "special_log_ndtr": ("large arguments", lambda given: True),
}


def _calls(program: torch.export.ExportedProgram) -> Iterator[torch.fx.Node]:
    for module in program.graph_module.modules():
        yield from (node for node in module.graph.nodes if node.op == "call_function")


def _has_inexact_float(arguments: Any) -> bool:
    """Whether a Python number among them changes as an f32, which the exporter makes of it."""
    with np.errstate(over="ignore"):
        return any(
            isinstance(each, float) and each == each and float(np.float32(each)) != each
            for each in pytree.tree_leaves(arguments)
        )


def _is_upsampling(node: torch.fx.Node) -> bool:
    return "aten.upsample_" in str(node.target)


def computes_sizes_inexactly(program: torch.export.ExportedProgram) -> bool:
    """Whether a free size meets a number such as 0.7. `int(90 * 0.7)` is 62, but 63 in f32."""
    return any(
        (isinstance(node.meta.get("val"), torch.SymFloat) or _is_upsampling(node))
        and _has_inexact_float((node.args, node.kwargs))
        for node in _calls(program)
    )


def _rounds_to_other_sizes(given: Arguments) -> bool:
    scales = given.get("scale_factors") or ()
    sizes = (given["node"].args[0].meta["val"].shape[2:], given["node"].meta["val"].shape[2:])
    return _has_inexact_float(scales) and any(
        isinstance(size, int) and int(np.float32(size) * np.float32(scale)) != expected
        for scale, size, expected in zip(scales, *sizes, strict=True)
    )


def _what_is_wrong(node: torch.fx.Node) -> str | None:
    given = {each.name: each.default_value for each in node.target._schema.arguments}
    given |= dict(zip(given, node.args, strict=False)) | node.kwargs | {"node": node}
    what, is_wrong = _WRONG.get(node.target.overloadpacket.__name__, ("", None))
    if is_wrong is not None and is_wrong(given):
        return what
    if _is_upsampling(node):
        return "this size and scale" if _rounds_to_other_sizes(given) else None
    values = [each.meta.get("val") for each in (node, *node.all_input_nodes)]
    if any(getattr(each, "dtype", None) == torch.float64 for each in pytree.tree_leaves(values)):
        # An epsilon's last digits do not matter, and inference ignores a momentum.
        numbers = [value for name, value in given.items() if name not in ("eps", "momentum")]
        return "a number for f64 tensors" if _has_inexact_float(numbers) else None
    return None


def refuse_what_is_exported_wrongly(program: torch.export.ExportedProgram) -> None:
    """`program` is as the exporter decomposed it."""
    for node in _calls(program):
        if isinstance(node.target, torch._ops.OpOverload) and (what := _what_is_wrong(node)):
            raise UnsupportedError(f"PyTorch's ONNX exporter gets {what} of {node.target} wrong")

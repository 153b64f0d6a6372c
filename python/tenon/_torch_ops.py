"""The ops for which PyTorch's ONNX exporter writes a graph that means something else.

tests/torch_ops_test.py finds them, with PyTorch's own samples of its ops.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import torch
from onnxscript import opset18 as op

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


# These take the place of the exporter's own.
TRANSLATIONS = {
    aten.addbmm.default: _add_products,
    aten.addmv.default: _add_product,
    aten.baddbmm.default: _add_product,
}

Arguments = Mapping[str, Any]


def _reads_other_memory(given: Arguments) -> bool:
    source = given["self"].meta["val"]
    return bool(given["storage_offset"] or source.storage_offset() or not source.is_contiguous())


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


def refuse_what_is_exported_wrongly(program: torch.export.ExportedProgram) -> None:
    """`program` is as the exporter decomposed it."""
    for module in program.graph_module.modules():
        for node in module.graph.nodes:
            if not isinstance(node.target, torch._ops.OpOverload):
                continue
            if (row := _WRONG.get(node.target.overloadpacket.__name__)) is None:
                continue
            parameters = node.target._schema.arguments
            given = {each.name: each.default_value for each in parameters}
            given |= dict(zip(given, node.args, strict=False)) | node.kwargs | {"node": node}
            if row[1](given):
                raise UnsupportedError(
                    f"PyTorch's ONNX exporter gets {row[0]} of {node.target} wrong"
                )

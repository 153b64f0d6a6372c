"""Lays out a graph's results as PyTorch would have.

The code after a graph break may count on their strides, and may write to one that shares its memory
with an input or with another. Tenon's results are dense, and each has memory of its own.
"""

from __future__ import annotations

import collections
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from tenon._torch_region import value_of


def _storage_of(node: torch.fx.Node) -> StorageWeakRef | None:
    value = value_of(node)
    is_dense = isinstance(value, torch.Tensor) and value.layout == torch.strided
    return StorageWeakRef(value.untyped_storage()) if is_dense else None


def _only_outputs(module: torch.fx.GraphModule, places: Sequence[int]) -> torch.fx.GraphModule:
    graph = torch.fx.Graph()
    outputs = graph.graph_copy(module.graph, {})
    graph.output(tuple(outputs[place] for place in places))
    graph.eliminate_dead_code(lambda node: node.op in ("placeholder", "output"))
    return torch.fx.GraphModule(module, graph)


def _evaluate(size: Any, symbols: Mapping[Any, int]) -> int:
    return size if isinstance(size, int) else int(size.node.expr.xreplace(symbols))


class Layout:
    """That of one graph from Dynamo."""

    def __init__(self, module: torch.fx.GraphModule) -> None:
        inputs = module.graph.find_nodes(op="placeholder")
        outputs = module.graph.output_node().args[0]
        self._values = [value_of(node) for node in outputs]
        self._symbols = {
            value_of(node).node.expr: place
            for place, node in enumerate(inputs)
            if isinstance(value_of(node), torch.SymInt)
        }
        given = {_storage_of(node) for node in inputs}
        self._viewed: list[int] = []
        by_storage: dict[StorageWeakRef, list[int]] = collections.defaultdict(list)
        for place, storage in enumerate(map(_storage_of, outputs)):
            if storage is not None:
                (self._viewed if storage in given else by_storage[storage]).append(place)
        self._views = _only_outputs(module, self._viewed)
        self._sharing = [
            places
            for places in by_storage.values()
            if len(places) > 1 and all(map(self._follows_from_inputs, places))
        ]
        self._orders = {
            place: order
            for places in by_storage.values()
            for place in places
            if places not in self._sharing
            and (order := self._values[place].dim_order()) != tuple(range(len(order)))
        }

    def _follows_from_inputs(self, place: int) -> bool:
        value = self._values[place]
        sizes = (*value.stride(), value.storage_offset(), value.untyped_storage().nbytes())
        return all(
            isinstance(size, int) or size.node.expr.free_symbols <= self._symbols.keys()
            for size in sizes
        )

    def arrange(self, results: list[Any], arguments: Sequence[Any]) -> None:
        """Gives the results their strides, and puts those that share memory into one storage."""
        for place, order in self._orders.items():
            dense = results[place]
            results[place] = torch.empty_permuted(dense.shape, order, dtype=dense.dtype)
            results[place].copy_(dense)
        for places in self._sharing:
            symbols = {symbol: arguments[place] for symbol, place in self._symbols.items()}
            size = self._values[places[0]].untyped_storage().nbytes()
            storage = torch.UntypedStorage(_evaluate(size, symbols))
            for place in places:
                like, dense = self._values[place], results[place]
                strides = [_evaluate(stride, symbols) for stride in like.stride()]
                offset = _evaluate(like.storage_offset(), symbols)
                results[place] = dense.new_empty(0).set_(storage, offset, dense.shape, strides)
                # PyTorch refuses to write along an axis that was expanded.
                once = tuple(slice(1 if stride == 0 else None) for stride in strides)
                results[place][once].copy_(dense[once])

    def restore_views_of_inputs(self, results: list[Any], arguments: Sequence[Any]) -> None:
        if self._viewed:
            for place, view in zip(self._viewed, self._views(*arguments), strict=True):
                results[place] = view

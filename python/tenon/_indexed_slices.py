"""An extension type, which uses nothing that an application's own could not."""

from __future__ import annotations

import dataclasses

from tenon import ops
from tenon._arrays import TensorLike, asarray
from tenon._core import Tensor
from tenon._structures import extension_type


@extension_type
@dataclasses.dataclass(init=False, eq=False)
class IndexedSlices:
    """A tensor that is zero but for some rows: row `indices[i]` holds `values[i]`.

    Rows that are listed several times add up.
    """

    values: Tensor
    indices: Tensor
    dense_shape: Tensor

    def __init__(self, values: TensorLike, indices: TensorLike, dense_shape: TensorLike) -> None:
        self.values = asarray(values)
        self.indices = asarray(indices, "i64")
        self.dense_shape = asarray(dense_shape, "i64")

    def to_dense(self) -> Tensor:
        """The whole tensor."""
        zeros = ops.Expand(asarray(0, self.values.dtype), self.dense_shape)
        return ops.ScatterND(zeros, self.indices[:, None], self.values, reduction="add")

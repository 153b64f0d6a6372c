// An extension type, which uses nothing that an application's own could not. Header-only.
#ifndef TENON_INDEXED_SLICES_HPP_
#define TENON_INDEXED_SLICES_HPP_

#include <cstdint>

#include "tenon/ops.hpp"
#include "tenon/structure.hpp"

namespace tenon {

// A tensor that is zero but for some rows: row indices[i] holds values[i]. Rows that are listed
// several times add up.
struct IndexedSlices {
  Value values;
  Value indices;      // i64[n]
  Value dense_shape;  // i64[rank]

  Structure ToStructure() const {
    return {"IndexedSlices",
            {{"values", values}, {"indices", indices}, {"dense_shape", dense_shape}}};
  }
  static IndexedSlices FromStructure(const Structure& structure) {
    return {structure["values"].value(), structure["indices"].value(),
            structure["dense_shape"].value()};
  }

  Value ToDense() const {
    const Value zeros = ops::Expand(Tensor(TypeSpec(values.type()).dtype(), {}), dense_shape);
    const Value rows = ops::Unsqueeze(indices, Tensor::From<int64_t>({1}, {1}));
    return ops::ScatterND(zeros, rows, values, {.reduction = "add"});
  }
};

}  // namespace tenon

#endif  // TENON_INDEXED_SLICES_HPP_

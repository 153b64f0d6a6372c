// The pretend host's table of ops calls this in place of ElementwiseOps. It gives Add a version 2
// that is wider in each way that a version can be.
#include "core/ops/standard/table.h"

namespace tenon::core {
namespace {

Status InferAdd(InferContext& c) {
  c.SetDims(1, {});
  return InferBroadcast(c);
}

}  // namespace

std::span<const OpRow> PretendElementwiseOps() {
  static const auto* const kRows = [] {
    auto* rows = new std::vector<OpRow>(ElementwiseOps().begin(), ElementwiseOps().end());
    rows->push_back({"Add",
                     R"(<float gain = 1.0, string mode = "wrap"|"clamp", ints axes?>
                        (number a, number|bool b, number c?) => (number y, i64 overflows?))",
                     "(a + b + c) * gain.", InferAdd, kPrimitive, 2});
    return rows;
  }();
  return *kRows;
}

}  // namespace tenon::core

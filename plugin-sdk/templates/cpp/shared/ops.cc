// The kernels, as plain loops. Tenon has checked each node's shapes and attributes by the time
// that it gets here, and has worked out the shapes of its outputs.
#include "ops.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>

namespace plugin {
namespace {

// A way to read an operand while stepping through a dense result of the shape `dims`.
struct View {
  // Where the operand has what the result's element `index` needs.
  int64_t Offset(int64_t index) const {
    int64_t offset = 0;
    for (size_t axis = dims.size(); axis-- > 0; index /= dims[axis]) {
      offset += index % dims[axis] * strides[axis];
    }
    return offset;
  }

  std::vector<int64_t> dims;
  std::vector<int64_t> strides;
};

View Broadcast(sdk::Dims from, sdk::Dims to) {
  return {{to.begin(), to.end()}, sdk::BroadcastStrides(from, to)};
}

Routine PrepareRelu(const sdk::Node& node) {
  const int64_t count = node.output().count();
  return [=](const Operands& operands) {
    const auto* x = operands.input<float>(0);
    auto* y = operands.output<float>();
    for (int64_t i = 0; i < count; ++i) y[i] = x[i] < 0 ? 0 : x[i];  // NaN stays NaN.
  };
}

template <typename Function>
Routine PrepareBinary(const sdk::Node& node) {
  const int64_t count = node.output().count();
  const View a_view = Broadcast(node.input(0).dims(), node.output().dims());
  const View b_view = Broadcast(node.input(1).dims(), node.output().dims());
  return [=](const Operands& operands) {
    const auto* a = operands.input<float>(0);
    const auto* b = operands.input<float>(1);
    auto* y = operands.output<float>();
    for (int64_t i = 0; i < count; ++i) y[i] = Function()(a[a_view.Offset(i)], b[b_view.Offset(i)]);
  };
}

Routine PrepareTranspose(const sdk::Node& node) {
  const sdk::Dims dims = node.output().dims();
  const sdk::Dims perm = node.attributes().Ints("perm");  // Without it the axes are reversed.
  const std::vector<int64_t> strides = sdk::Strides(node.input(0).dims());
  View view{{dims.begin(), dims.end()}, {strides.rbegin(), strides.rend()}};
  for (size_t axis = 0; axis < perm.size(); ++axis) view.strides[axis] = strides[perm[axis]];
  const int64_t count = node.output().count();
  return [=](const Operands& operands) {
    const auto* x = operands.input<float>(0);
    auto* y = operands.output<float>();
    for (int64_t i = 0; i < count; ++i) y[i] = x[view.Offset(i)];
  };
}

// [..., m, k] times [..., k, n]. A vector counts as one row on the left, or one column on the
// right.
Routine PrepareMatMul(const sdk::Node& node) {
  const sdk::Value left = node.input(0);
  const sdk::Value right = node.input(1);
  const int64_t m = left.rank() > 1 ? left.dim(-2) : 1;
  const int64_t k = left.dim(-1);
  const int64_t n = right.rank() > 1 ? right.dim(-1) : 1;
  const sdk::Dims left_batch = left.dims().first(std::max(left.rank() - 2, 0));
  const sdk::Dims right_batch = right.dims().first(std::max(right.rank() - 2, 0));
  const sdk::Dims batch =
      node.output().dims().first(std::max(left_batch.size(), right_batch.size()));
  const View a_view = Broadcast(left_batch, batch);
  const View b_view = Broadcast(right_batch, batch);
  const int64_t rows = tenon::ElementCount(batch) * m;
  return [=](const Operands& operands) {
    for (int64_t row = 0; row < rows; ++row) {
      const float* a = operands.input<float>(0) + (a_view.Offset(row / m) * m + row % m) * k;
      const float* b = operands.input<float>(1) + b_view.Offset(row / m) * k * n;
      float* y = operands.output<float>() + row * n;
      std::fill_n(y, n, 0.0F);
      for (int64_t i = 0; i < k; ++i) {
        for (int64_t j = 0; j < n; ++j) y[j] += a[i] * b[i * n + j];
      }
    }
  };
}

// One row for each op.
constexpr Op kOps[] = {
    {"Add", tenon::DTypes(TN_F32), PrepareBinary<std::plus<>>},
    {"MatMul", tenon::DTypes(TN_F32), PrepareMatMul},
    {"Mul", tenon::DTypes(TN_F32), PrepareBinary<std::multiplies<>>},
    {"Relu", tenon::DTypes(TN_F32), PrepareRelu},
    {"Transpose", tenon::DTypes(TN_F32), PrepareTranspose},
};

}  // namespace

std::span<const Op> Ops() { return kOps; }

Routine PrepareRoutine(const sdk::Node& node) {
  for (const Op& op : kOps) {
    if (node.op() == op.name) return op.prepare(node);
  }
  sdk::Decline("it has no kernel for " + std::string(node.op()));
}

}  // namespace plugin

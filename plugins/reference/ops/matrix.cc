// Linear algebra.
#include <algorithm>
#include <cmath>
#include <string>
#include <string_view>

#include "plugins/reference/families.h"
#include "plugins/reference/indexing.h"
#include "plugins/reference/pacer.h"
#include "plugins/reference/product.h"

namespace tenon::reference {
namespace {

template <typename T>
void MatMulAs(const Call& call) {
  const Arg a = call.input(0);
  const Arg b = call.input(1);
  Write(call.output(), MatrixProduct(call, Read<T>(a), a.dims(), Read<T>(b), b.dims()));
}
void MatMul(const Call& call) {
  IsFloat(call.output()) ? MatMulAs<double>(call) : MatMulAs<uint64_t>(call);
}

template <typename T>
void GemmAs(const Call& call, T alpha, T beta) {
  const Arg y = call.output();
  const bool transpose_a = call.attributes().Int("transA") != 0;
  const int64_t depth = call.input(0).dim(transpose_a ? 0 : 1);
  const Ints a_dims = {y.dim(0), depth};
  const Ints b_dims = {depth, y.dim(1)};
  Vector<T> a = Read<T>(call.input(0));
  Vector<T> b = Read<T>(call.input(1));
  if (transpose_a) a = Pick(a, Offsets(a_dims, Ints{1, a_dims[0]}));
  if (call.attributes().Int("transB") != 0) b = Pick(b, Offsets(b_dims, Ints{1, depth}));
  Vector<T> values = MatrixProduct(call, a, a_dims, b, b_dims);
  for (T& value : values) value *= alpha;
  // As in BLAS, a beta of zero leaves C unread even if it holds NaN.
  if (call.input(2) && beta != 0) {
    const Vector<T> c = ReadBroadcast<T>(call.input(2), y.dims());
    for (size_t i = 0; i < values.size(); ++i) values[i] += beta * c[i];
  }
  Write(y, values);
}
void Gemm(const Call& call) {
  const double alpha = call.attributes().Float("alpha");
  const double beta = call.attributes().Float("beta");
  const auto is_whole = [](double x) { return x == std::trunc(x) && std::fabs(x) < 0x1p63; };
  if (!IsFloat(call.output()) && is_whole(alpha) && is_whole(beta)) {
    GemmAs<uint64_t>(call, static_cast<int64_t>(alpha), static_cast<int64_t>(beta));
  } else {
    GemmAs(call, alpha, beta);
  }
}

// Reads only the chosen matrices, and those in place, since all the weights may be very many.
void GroupedMatMul(const Call& call) {
  const Arg weights = call.input(1);
  const int64_t choices = call.output().dim(1);
  const int64_t columns = call.output().dim(2);
  const int64_t depth = call.input(0).dim(1);
  const bool transposed = call.attributes().Int("transB") != 0;
  const Floats x = ReadFloats(call.input(0));
  const Floats bias = ReadFloats(call.input(3));
  const Ints groups = ReadInts(call.input(2));
  for (const int64_t group : groups) CheckedOffset(group, weights.dim(0));
  Floats y(call.output().count());
  Pacer(call).ParallelFor(std::ssize(y), depth, [&](int64_t i, uint32_t) {
    const int64_t group = groups[i / columns];
    const int64_t column = i % columns;
    double sum = 0;
    for (int64_t k = 0; k < depth; ++k) {
      const int64_t within = transposed ? column * depth + k : k * columns + column;
      sum += x[i / columns / choices * depth + k] *
             LoadDouble(weights.dtype(), weights.data(), group * depth * columns + within);
    }
    y[i] = bias.empty() ? sum : sum + bias[group * columns + column];
  });
  Write(call.output(), y);
}

// Gaussian elimination with partial pivoting, which destroys the matrix.
double Determinant(double* matrix, int64_t n, Pacer& pacer) {
  const auto at = [&](int64_t row, int64_t column) -> double& { return matrix[row * n + column]; };
  double determinant = 1;
  for (int64_t k = 0; k < n; ++k) {
    pacer.Count(n * n);
    int64_t pivot = k;
    for (int64_t row = k + 1; row < n; ++row) {
      if (std::isnan(at(row, k)) || std::fabs(at(row, k)) > std::fabs(at(pivot, k))) pivot = row;
    }
    if (at(pivot, k) == 0) return 0;
    if (pivot != k) {
      std::swap_ranges(&at(k, 0), &at(k, 0) + n, &at(pivot, 0));
      determinant = -determinant;
    }
    determinant *= at(k, k);
    for (int64_t row = k + 1; row < n; ++row) {
      const double factor = at(row, k) / at(k, k);
      for (int64_t column = k; column < n; ++column) at(row, column) -= factor * at(k, column);
    }
  }
  return determinant;
}

void Det(const Call& call) {
  const int64_t n = call.input(0).dim(-1);
  Floats matrices = ReadFloats(call.input(0));
  Floats y(call.output().count());
  Pacer pacer(call);
  for (int64_t i = 0; i < std::ssize(y); ++i)
    y[i] = Determinant(matrices.data() + i * n * n, n, pacer);
  Write(call.output(), y);
}

// One label for each axis: a letter, or for an axis of the ellipsis its negative place from the
// end.
Ints Labels(std::string_view term, int64_t rank) {
  const int64_t letters = std::ssize(term) - std::count(term.begin(), term.end(), '.');
  Ints labels;
  for (size_t i = 0; i < term.size(); ++i) {
    if (term[i] != '.') labels.push_back(term[i]);
    if (i != term.find('.')) continue;
    for (int64_t place = letters - rank; place < 0; ++place) labels.push_back(place);
  }
  return labels;
}

// The labels of each input, and then of the output.
std::vector<Ints> ParseEquation(const Call& call) {
  std::string equation(call.attributes().String("equation"));
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  std::string_view rest = std::string_view(equation).substr(0, arrow);
  std::string result = "...";
  if (arrow != std::string::npos) {
    result = equation.substr(arrow + 2);
  } else {
    for (char letter = 'A'; letter <= 'z'; ++letter) {
      if (std::count(rest.begin(), rest.end(), letter) == 1) result += letter;
    }
  }
  std::vector<Ints> terms(call.num_inputs() + 1);
  for (size_t i = 0; i < call.num_inputs(); ++i) {
    const std::string_view term = rest.substr(0, rest.find(','));
    terms[i] = Labels(term, call.input(i).rank());
    rest.remove_prefix(std::min(term.size() + 1, rest.size()));
  }
  terms.back() = Labels(result, call.output().rank());
  return terms;
}

// Where an input's elements lie as the labels in `walked` take all their values.
Ints LabelOffsets(Arg input, const Ints& labels, const Ints& walked, const Ints& extents) {
  const Ints input_strides = Strides(input.dims());
  Ints strides(walked.size());
  for (size_t i = 0; i < walked.size(); ++i) {
    for (int axis = 0; axis < input.rank(); ++axis) {
      if (labels[axis] == walked[i] && input.dim(axis) != 1) strides[i] += input_strides[axis];
    }
  }
  return Offsets(extents, strides);
}

template <typename T>
void EinsumAs(const Call& call) {
  const std::vector<Ints> terms = ParseEquation(call);
  const Ints& kept = terms.back();
  const size_t inputs = call.num_inputs();
  Ints summed;
  Ints summed_dims;
  for (size_t i = 0; i < inputs; ++i) {
    for (int axis = 0; axis < call.input(i).rank(); ++axis) {
      const int64_t label = terms[i][axis];
      if (std::count(kept.begin(), kept.end(), label) > 0) continue;
      const size_t at = std::find(summed.begin(), summed.end(), label) - summed.begin();
      if (at == summed.size()) {
        summed.push_back(label);
        summed_dims.push_back(1);
      }
      if (summed_dims[at] == 1) summed_dims[at] = call.input(i).dim(axis);
    }
  }
  std::vector<Vector<T>> values(inputs);
  std::vector<Ints> outer(inputs);
  std::vector<Ints> inner(inputs);
  for (size_t i = 0; i < inputs; ++i) {
    values[i] = Read<T>(call.input(i));
    outer[i] = LabelOffsets(call.input(i), terms[i], kept, ToInts(call.output().dims()));
    inner[i] = LabelOffsets(call.input(i), terms[i], summed, summed_dims);
  }
  Vector<T> y(call.output().count());
  Pacer pacer(call);
  for (size_t element = 0; element < y.size(); ++element) {
    pacer.Count(std::ssize(inner[0]));
    for (size_t k = 0; k < inner[0].size(); ++k) {
      T product = 1;
      for (size_t i = 0; i < inputs; ++i) product *= values[i][outer[i][element] + inner[i][k]];
      y[element] += product;
    }
  }
  Write(call.output(), y);
}
void Einsum(const Call& call) {
  IsFloat(call.output()) ? EinsumAs<double>(call) : EinsumAs<uint64_t>(call);
}

constexpr Kernel kKernels[] = {
    {"Det", kFloats, Det},        {"Einsum", kNumbers, Einsum},
    {"Gemm", kNumbers, Gemm},     {"GroupedMatMul", kFloats, GroupedMatMul},
    {"MatMul", kNumbers, MatMul},
};

}  // namespace

Family MatrixKernels() { return kKernels; }

}  // namespace tenon::reference

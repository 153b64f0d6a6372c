// Works out from an Einsum's equation which transposes, diagonals, sums and matrix products compute
// it. The graph text for each of those is a step in standard/matrix.graph.
#include <functional>

#include "core/ops/decompositions/builtins.h"
#include "core/ops/standard/geometry.h"

namespace tenon::core {
namespace {

// A value of the graph, under `name`, and the labels of its axes.
struct Labelled {
  std::string name;
  std::string labels;

  bool Has(char label) const { return labels.find(label) != std::string::npos; }
};

std::string LabelsWhere(const std::string& labels, const std::function<bool(char)>& keep) {
  std::string kept = labels;
  std::erase_if(kept, [&](char label) { return !keep(label); });
  return kept;
}

void Reorder(Interpreter& interpreter, Labelled& value, const std::string& labels) {
  if (labels == value.labels) return;
  Dims perm;
  for (const char label : labels) perm.push_back(static_cast<int64_t>(value.labels.find(label)));
  interpreter.Use("einsum_transpose", {value.name, perm});
  value.labels = labels;
}

// Takes the diagonal of each repeated label, and sums over those that are not `needed`. Gives how
// many axes it summed over.
int Simplify(Interpreter& interpreter, Labelled& value, const std::string& needed) {
  int sums = 0;
  for (int64_t axis = std::ssize(value.labels) - 1; axis >= 0; --axis) {
    const auto first = static_cast<int64_t>(value.labels.find(value.labels[axis]));
    if (first == axis && needed.find(value.labels[axis]) != std::string::npos) continue;
    if (first != axis) {
      interpreter.Use("einsum_diagonal", {value.name, first, axis, std::ssize(value.labels) - 1});
    } else {
      ++sums;
    }
    interpreter.Use("einsum_sum", {value.name, axis});
    value.labels.erase(axis, 1);
  }
  return sums;
}

// Multiplies `x` into `y`, summing over the labels that they share and that are not `needed`.
void Contract(Interpreter& interpreter, Labelled& y, Labelled x, const std::string& needed) {
  const auto is_needed = [&](char label) { return needed.find(label) != std::string::npos; };
  const std::string batch = LabelsWhere(y.labels, [&](char l) { return x.Has(l) && is_needed(l); });
  const std::string summed =
      LabelsWhere(y.labels, [&](char l) { return x.Has(l) && !is_needed(l); });
  const std::string rows = LabelsWhere(y.labels, [&](char l) { return !x.Has(l); });
  const std::string columns = LabelsWhere(x.labels, [&](char l) { return !y.Has(l); });
  Reorder(interpreter, y, batch + rows + summed);
  Reorder(interpreter, x, batch + summed + columns);
  interpreter.Use("einsum_multiply", {std::ssize(batch), std::ssize(rows), std::ssize(summed)});
  y.labels = batch + rows + columns;
}

}  // namespace

void FollowEquation(Interpreter& interpreter) {
  const StatusOr<Equation> equation = ParseEquation(interpreter.node());
  if (!equation.ok()) return interpreter.Refuse(equation.status());
  const std::vector<std::string>& inputs = equation->inputs;
  Labelled y{"y"};
  int stages = 0;  // Sums and products. The result of each but the last is a partial one.
  for (int64_t i = 0; i < std::ssize(inputs); ++i) {
    std::string later = equation->output;
    for (size_t k = i + 1; k < inputs.size(); ++k) later += inputs[k];
    Labelled x{i == 0 ? "y" : "x", inputs[i]};
    interpreter.Use("einsum_load", {x.name, i});
    stages += Simplify(interpreter, x, later + y.labels);
    if (i == 0) {
      y = x;
    } else {
      Contract(interpreter, y, x, later);
      ++stages;
    }
  }
  if (stages > 1) interpreter.Use("prefer_full_range", {std::string("partial results")});
  Reorder(interpreter, y, equation->output);
}

}  // namespace tenon::core

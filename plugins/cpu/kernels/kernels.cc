#include "plugins/cpu/kernels/kernels.h"

#include <algorithm>
#include <cmath>
#include <string>

namespace tenon::cpu {
namespace {

Isa ChooseIsa(const sdk::Context& context) {
  const std::vector<Isa> isas = SupportedIsas();
  const std::optional<std::string> wanted = context.Option("isa");
  std::string names;
  for (const Isa& isa : isas) {
    if (!wanted || isa.name == *wanted) return isa;
    names.append(names.empty() ? "" : ", ").append(isa.name);
  }
  sdk::Invalid("cpu.isa is \"" + wanted.value_or("") + "\", and this processor has: " + names);
}

}  // namespace

void Processor::List(sdk::DeviceList& list) {
  const std::string name = "Host processor (" + std::string(SupportedIsas().front().name) + ")";
  tn_device_info info{};
  info.name = name.c_str();
  list.Add(info);
}

Processor::Processor(const sdk::Context& context, uint32_t /*index*/)
    : Machine(ChooseIsa(context)) {}

sdk::Node PrincipalOf(const sdk::Node& node) {
  if (node.raw()->body != nullptr) {
    const std::string_view op = node.attributes().String(kPrincipal);
    for (const sdk::Node& inner : node.body().nodes()) {
      if (inner.op() == op) return inner;
    }
  }
  return node;
}

bool ReducesFrom(const sdk::Node& node, int first) {
  if (first < 0 || !node.input(1) || !node.input(1).is_constant()) return false;
  const std::vector<bool> reduced = sdk::ReducedAxes(node);
  for (size_t axis = 0; axis < reduced.size(); ++axis) {
    if (reduced[axis] != (axis >= Size(first))) return false;
  }
  return true;
}

// The largest is above the 316 by which batch normalisation multiplies a channel with no variance.
bool IsModerateScale(double scale) {
  return scale == 0 || (std::abs(scale) >= 0x1p-40 && std::abs(scale) <= 0x1p10);
}

// A large shift is there to cancel something, and would leave its own rounding error behind.
bool Affine::IsModerate() const {
  return std::ranges::all_of(scale, IsModerateScale) &&
         std::ranges::all_of(shift, [](double value) { return std::abs(value) <= 0x1p10; });
}

void Affine::Then(Step step, const sdk::Node& node, size_t first, float epsilon) {
  const std::vector<double> values = node.input(first).ReadDoubles();
  if (step != Step::kBatchNorm) {
    for (size_t c = 0; c < scale.size(); ++c) {
      const double value = values[values.size() == 1 ? 0 : c];
      if (step == Step::kMul) scale[c] *= value;
      shift[c] = step == Step::kMul ? shift[c] * value : shift[c] + value;
    }
    return;
  }
  const std::vector<double> bias = node.input(first + 1).ReadDoubles();
  const std::vector<double> mean = node.input(first + 2).ReadDoubles();
  const std::vector<double> variance = node.input(first + 3).ReadDoubles();
  for (size_t c = 0; c < scale.size(); ++c) {
    const double factor = values[c] / std::sqrt(variance[c] + static_cast<double>(epsilon));
    scale[c] *= factor;
    shift[c] = (shift[c] - mean[c]) * factor + bias[c];
  }
}

}  // namespace tenon::cpu

#include "plugins/vulkan/spirv.h"

#include <array>
#include <cstring>

namespace tenon::vulkan {
namespace {

constexpr size_t kHeaderWords = 5;
constexpr uint32_t kOpExtension = 10;
constexpr uint32_t kOpEntryPoint = 15;
constexpr uint32_t kOpExecutionMode = 16;
constexpr uint32_t kOpCapability = 17;
constexpr uint32_t kFromModeToCapability = 5;

void Append(std::vector<uint32_t>& words, uint32_t op, std::span<const uint32_t> operands) {
  words.push_back(static_cast<uint32_t>(operands.size() + 1) << 16 | op);
  for (const uint32_t operand : operands) words.push_back(operand);
}

}  // namespace

// A module begins with its capabilities, then its extensions. Modes follow its one entry point.
std::vector<uint32_t> WithFloatModes(std::span<const uint32_t> module,
                                     std::span<const FloatMode> modes) {
  constexpr char kExtension[] = "SPV_KHR_float_controls";
  std::array<uint32_t, (sizeof kExtension + 3) / 4> name = {};
  std::memcpy(name.data(), kExtension, sizeof kExtension);

  std::vector<uint32_t> words(module.begin(), module.begin() + kHeaderWords);
  bool declared = false;
  for (size_t at = kHeaderWords; at < module.size(); at += module[at] >> 16) {
    const uint32_t op = module[at] & 0xffff;
    const std::span<const uint32_t> operands = module.subspan(at + 1, (module[at] >> 16) - 1);
    if (op != kOpCapability && !declared) {
      for (const FloatMode& each : modes)
        Append(words, kOpCapability, std::array{each.mode + kFromModeToCapability});
      Append(words, kOpExtension, name);
      declared = true;
    }
    Append(words, op, operands);
    if (op != kOpEntryPoint) continue;
    for (const FloatMode& each : modes) {
      Append(words, kOpExecutionMode, std::array{operands[1], each.mode, each.width});
    }
  }
  return words;
}

}  // namespace tenon::vulkan

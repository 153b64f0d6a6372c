#include "plugins/gpu/limits.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::gpu {

int64_t LimitOption(const sdk::Context& context, const char* key, int64_t limit, int64_t least) {
  const std::optional<std::string> text = context.Option(key);
  if (!text) return limit;
  int64_t value = 0;
  const char* const end = text->data() + text->size();
  const std::from_chars_result read = std::from_chars(text->data(), end, value);
  if (read.ec != std::errc() || read.ptr != end || value < least) {
    sdk::Invalid("option " + std::string(key) + " is \"" + *text +
                 "\", not a whole number of at least " + std::to_string(least));
  }
  return std::min(limit, value);
}

int ChoiceOption(const sdk::Context& context, const char* key,
                 const std::vector<std::string>& choices) {
  const std::string text = context.Option(key).value_or(choices[0]);
  std::string listed;
  for (size_t i = 0; i < choices.size(); ++i) {
    if (choices[i] == text) return static_cast<int>(i);
    listed += (i == 0 ? "" : ", ") + choices[i];
  }
  sdk::Invalid("option " + std::string(key) + " is \"" + text + "\", not one of " + listed);
}

int64_t MaxIterationsOf(std::string_view device_name) {
  return device_name.find("llvmpipe") != std::string_view::npos
             ? 60000
             : std::numeric_limits<int64_t>::max();
}

int Limits::group_size() const {
  const int64_t most = std::min({max_group_size, max_local_bytes / 16, int64_t{is_cpu ? 64 : 256}});
  return static_cast<int>(std::bit_floor(static_cast<uint64_t>(most)));
}

int64_t Limits::LargestBuffer(const sdk::Context& context) const {
  return LimitOption(context, "max_buffer_bytes", max_buffer_bytes, 4096) / alignment * alignment;
}

Limits Limits::WithOptions(const sdk::Context& context) const {
  Limits limits = *this;
  limits.ApplyOptions(context);
  return limits;
}

void Limits::ApplyOptions(const sdk::Context& context) {
  if (const int kind = ChoiceOption(context, "tune_for", {"auto", "cpu", "gpu"}))
    is_cpu = kind == 1;
  has_i64 = has_i64 && ChoiceOption(context, "wide_types", {"1", "0"}) == 0;
  has_f64 = has_f64 && has_i64;
  max_group_size = LimitOption(context, "max_group_size", max_group_size, 1);
  max_local_bytes = LimitOption(context, "max_local_bytes", max_local_bytes, 1024);
  max_buffer_bytes = LargestBuffer(context);
  max_submission_work = LimitOption(context, "max_submission_work", max_submission_work, 1);
  max_idle_pipelines = LimitOption(context, "max_idle_pipelines", max_idle_pipelines, 0);
  direct.threads = static_cast<int>(std::min<int64_t>(direct.threads, max_group_size));
  products = static_cast<Products>(
      ChoiceOption(context, "products", {"auto", "plain", "tiled", "direct", "vector"}));
  std::vector<std::string> tiles = {"auto"};
  for (const Tile& shape : kTiles) {
    tiles.push_back(std::to_string(shape.rows()) + "x" + std::to_string(shape.columns()));
  }
  tile = ChoiceOption(context, "tile", tiles) - 1;
  if (tile >= 0 && !Fits(kTiles[tile])) {
    sdk::Invalid("option tile is " + tiles[tile + 1] +
                 ", which this device's work-groups cannot hold");
  }
}

}  // namespace tenon::gpu

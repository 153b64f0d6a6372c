// A manifest gives a usable name and library, or is refused with its line.
#include "core/plugin/manifest.h"

#include "tests/fuzz/target.h"

void tenon::fuzz::TryInput(std::string_view bytes) {
  const core::StatusOr<core::Manifest> manifest = core::ParseManifest(bytes);
  if (manifest.ok()) return Require(core::CheckPluginName(manifest->name).ok(), manifest->name);
  const std::string_view message = core::MessageOf(manifest.status());
  Require(core::CodeOf(manifest.status()) == TN_INVALID && message.starts_with("line "), message);
}

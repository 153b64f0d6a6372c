#include "cli/compiled_file.h"

#include "cli/text.h"

namespace tenon::cli {

std::string CompiledFileText(const Json& compiled) {
  Table table("  ");
  table.Add({"made by", "Tenon " + compiled["tenon_version"].text()});
  for (const std::string& key : compiled["options"].keys()) {
    // These follow from the stated shapes.
    const bool is_derived =
        key.starts_with("shape:") && !compiled["options"]["shapes" + key.substr(5)].is_null();
    if (!is_derived) table.Add({key, compiled["options"][key].text()});
  }
  for (const Json& part : compiled["parts"].items()) {
    const std::string device = part["device_name"].text();
    const std::string driver = part["driver_version"].text();
    table.Add({part["plugin"].text() + " " + part["version"].text(),
               FormatBytes(part["bytes"].integer()) + " in " +
                   Count(part["entries"].integer(), "part") +
                   (device.empty() ? ", for the target " + part["target"].text()
                                   : ", made on " + device) +
                   (driver.empty() ? "" : ", driver " + driver)});
  }
  return table.Text();
}

}  // namespace tenon::cli

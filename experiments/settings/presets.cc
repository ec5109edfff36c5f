#include <keel/experiments/settings/presets.h>

#include <keel/core/platform/embedded.h>
#include <keel/core/text.h>
#include <keel/experiments/settings/yaml.h>

namespace keel {
namespace {

std::vector<Setting> entries_of(const std::string& algorithm) {
  const Setting presets = parse_yaml(embedded_file("presets.yaml"), "");
  const Setting* const entries = presets.find(lowercase(algorithm));
  return entries != nullptr ? entries->children : std::vector<Setting>();
}

}  // namespace

Setting preset_settings(const std::string& algorithm, const std::string& task) {
  for (const Setting& entry : entries_of(algorithm)) {
    if (lowercase(entry.key) == lowercase(task)) return entry;
  }
  return {};
}

std::vector<std::string> tuned_tasks(const std::string& algorithm) {
  std::vector<std::string> tasks;
  for (const Setting& entry : entries_of(algorithm)) tasks.push_back(entry.key);
  return tasks;
}

}  // namespace keel

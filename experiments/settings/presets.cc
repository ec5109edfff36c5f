#include <keel/experiments/settings/presets.h>

#include <keel/core/platform/embedded.h>
#include <keel/core/text.h>
#include <keel/experiments/settings/yaml.h>

namespace keel {
namespace {

Setting section(const std::string& key) {
  static const Setting kPresets = parse_yaml(embedded_file("presets.yaml"), "");
  const Setting* const found = kPresets.find(lowercase(key));
  return found != nullptr ? *found : Setting();
}

}  // namespace

Setting fixed_settings(const std::string& algorithm) { return section("fixed." + algorithm); }

Setting preset_settings(const std::string& algorithm, const std::string& task) {
  for (const Setting& entry : section(algorithm).children) {
    if (lowercase(entry.key) == lowercase(task)) return entry;
  }
  return {};
}

std::vector<std::string> tuned_tasks(const std::string& algorithm) {
  std::vector<std::string> tasks;
  for (const Setting& entry : section(algorithm).children) tasks.push_back(entry.key);
  return tasks;
}

}  // namespace keel

#include <keel/core/spaces.h>

#include <algorithm>

#include <keel/core/errors.h>
#include <keel/core/text.h>

namespace keel {

Spaces Spaces::multi_discrete(const Box& observation, const std::vector<int>& counts) {
  Spaces spaces{observation, {}};
  for (const int count : counts) {
    spaces.action.low.push_back(0);
    spaces.action.high.push_back(count - 1);
    spaces.choices = std::max(spaces.choices, count);
  }
  return spaces;
}

size_t Channels::info_index(const std::string& name) const {
  const auto found = std::ranges::find(info, name);
  if (found != info.end()) return found - info.begin();
  throw InputError(concat("the task has no info value named ", name, "; ", suggest(name, info)));
}

std::string Channels::info_column(const std::string& name) {
  return name.starts_with("reward/") ? name : "info/" + name;
}

std::vector<std::string> Channels::columns() const {
  std::vector<std::string> names;
  names.reserve(costs.size() + info.size());
  for (const std::string& name : costs) names.push_back("cost/" + name);
  for (const std::string& name : info) names.push_back(info_column(name));
  return names;
}

}  // namespace keel

#include <keel/experiments/settings/difference.h>

#include <algorithm>

#include <keel/core/text.h>

namespace keel {

std::string Difference::describe(const std::string& other) const {
  return concat(key, " is ", first, ", but ", other, " has ", second);
}

std::optional<Difference> find_difference(const Setting& first, const Setting& second,
                                          const std::function<bool(const std::string&)>& matters) {
  for (const Setting& ours : first.children) {
    const Setting* const theirs = second.find(ours.key);
    if (theirs == nullptr) continue;
    if (ours.kind == Setting::Kind::kMap && theirs->kind == ours.kind) {
      const auto path = [&](const std::string& key) { return concat(ours.key, '.', key); };
      auto inner =
          find_difference(ours, *theirs, [&](const auto& key) { return matters(path(key)); });
      if (inner) return Difference{path(inner->key), inner->first, inner->second};
    } else if (matters(ours.key) && ours.describe() != theirs->describe()) {
      return Difference{ours.key, ours.describe(), theirs->describe()};
    }
  }
  return std::nullopt;
}

bool is_within(const std::string& key, const std::vector<std::string>& sections) {
  return std::ranges::any_of(sections, [&](const std::string& section) {
    return key == section || key.starts_with(section + '.');
  });
}

}  // namespace keel

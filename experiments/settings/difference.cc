#include <keel/experiments/settings/difference.h>

#include <algorithm>
#include <map>

#include <keel/core/errors.h>
#include <keel/core/text.h>

namespace keel {
namespace {

// One of the two may be null.
void compare(const Setting* first, const Setting* second, const std::string& key, Role role,
             std::vector<Difference>& found) {
  bool only_maps = true;
  for (const Setting* const side : {second, first}) {
    if (side == nullptr) continue;
    role = side->role.value_or(role);
    only_maps &= side->kind == Setting::Kind::kMap;
  }
  if (!only_maps) {
    const auto value = [](const Setting* side) -> std::optional<std::string> {
      if (side == nullptr) return std::nullopt;
      return side->kind == Setting::Kind::kEmpty ? "null" : side->describe();
    };
    if (value(first) != value(second)) found.push_back({key, value(first), value(second), role});
    return;
  }
  std::vector<std::string> names;
  std::map<std::string, std::pair<const Setting*, const Setting*>> pairs;
  for (const Setting* const side : {first, second}) {
    if (side == nullptr) continue;
    for (const Setting& child : side->children) {
      if (!pairs.contains(child.key)) names.push_back(child.key);
      if (side == first) pairs[child.key].first = &child;
      if (side == second) pairs[child.key].second = &child;
    }
  }
  for (const std::string& name : names)
    compare(pairs[name].first, pairs[name].second, key.empty() ? name : concat(key, '.', name),
            role, found);
}

}  // namespace

std::string Difference::describe(const std::string& other) const {
  return concat(key, " is ", first.value_or("absent"), ", but ", other, " has ",
                second.value_or("none"));
}

std::vector<Difference> differences(const Setting& first, const Setting& second) {
  std::vector<Difference> found;
  compare(&first, &second, "", Role::kTraining, found);
  return found;
}

void require_same(const Setting& first, const Setting& second, const std::vector<Role>& roles,
                  const std::string& other) {
  for (const Difference& change : differences(first, second)) {
    if (std::ranges::count(roles, change.role) > 0) throw InputError(change.describe(other));
  }
}

}  // namespace keel

#pragma once

#include <functional>
#include <optional>

#include <keel/core/setting.h>

namespace keel {

/// A key that two trees of settings give different values.
struct Difference {
  std::string key;
  std::string first;
  std::string second;

  /// "KEY is FIRST, but `other` has SECOND"
  [[nodiscard]] std::string describe(const std::string& other) const;
};

/// The first difference among the keys that both have and that `matters`, given a dotted path.
std::optional<Difference> find_difference(const Setting& first, const Setting& second,
                                          const std::function<bool(const std::string&)>& matters);

/// Whether the dotted path `key` is one of `sections`, or lies inside one.
bool is_within(const std::string& key, const std::vector<std::string>& sections);

}  // namespace keel

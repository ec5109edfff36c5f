#pragma once

#include <keel/core/setting.h>

namespace keel {

/// A key that two trees of settings give different values, or that only one of them has.
struct Difference {
  std::string key;
  std::optional<std::string> first;
  std::optional<std::string> second;
  Role role;

  [[nodiscard]] bool survives_resume() const {
    return role == Role::kLength || role == Role::kOperation;
  }
  /// "KEY is FIRST, but `other` has SECOND"
  [[nodiscard]] std::string describe(const std::string& other) const;
};

/// Every difference, over the keys of both. Roles come from whichever tree is a resolved config.
std::vector<Difference> differences(const Setting& first, const Setting& second);

/// Throws InputError at the first difference that has one of `roles`. `other` names `second`.
void require_same(const Setting& first, const Setting& second, const std::vector<Role>& roles,
                  const std::string& other);

}  // namespace keel

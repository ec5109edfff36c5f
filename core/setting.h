#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace keel {

/// A tree of settings as the user wrote them, each with the place it came from.
struct Setting {
  enum class Kind : uint8_t { kEmpty, kText, kList, kMap };

  Kind kind = Kind::kMap;
  std::string key{};                ///< Its name in the map that holds it.
  std::string text{};               ///< For `kText`.
  std::vector<Setting> children{};  ///< For `kList` and `kMap`.
  std::string file{};               ///< Empty unless it came from a file.
  int line = 0;
  bool reused = false;  ///< An alias refers to it, so it may be there only to be referred to.

  static Setting of(std::string text) { return {.kind = Kind::kText, .text = std::move(text)}; }

  /// The setting at a dotted path such as "algo.max_kl", or null.
  [[nodiscard]] const Setting* find(std::string_view path) const;
  /// Puts `value` at a dotted path, and makes the maps on the way.
  void set(std::string_view path, Setting value);
  void erase(std::string_view path);
  /// Lays `other` over this: maps merge key by key, and anything else replaces.
  void merge(const Setting& other);

  /// "file:line: ", or nothing.
  [[nodiscard]] std::string where() const;
  /// The value on one line, for a message.
  [[nodiscard]] std::string describe() const;
};

}  // namespace keel

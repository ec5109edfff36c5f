#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace keel {

/// What an option decides, and so when it may differ from a stored run's.
enum class Role : uint8_t {
  kTraining,   ///< How a run learns. It is fixed for that run.
  kPolicy,     ///< What the policy's weights mean. A run that starts from them inherits it.
  kCritic,     ///< Likewise for the critics' weights.
  kInterface,  ///< What the task's observations and actions mean.
  kStart,      ///< Only the first weights.
  kLength,     ///< How long the run or a schedule lasts. A resume may change it.
  kOperation,  ///< Nothing that is learned. A resume may change it.
};

/// A node of an unvalidated config tree: null (`kEmpty`), a scalar kept as text, a list or a map.
/// It records its file and line for error messages. OptionReader converts it to typed options.
struct Setting {
  enum class Kind : uint8_t { kEmpty, kText, kList, kMap };
  enum class Origin : uint8_t {
    kUser,
    kPreset,     ///< It stands in for a default, and is ignored if no option has its key.
    kUntrusted,  ///< A stored run, whose word is no reason to run code.
  };

  Kind kind = Kind::kMap;
  std::string key{};                ///< Its name in the map that holds it.
  std::string text{};               ///< For `kText`.
  std::vector<Setting> children{};  ///< For `kList` and `kMap`.
  std::string file{};               ///< Empty unless it came from a file.
  int line = 0;
  /// A top-level key that holds a YAML anchor in use, and so is not rejected as unknown.
  bool reused = false;
  /// Where `text` starts in its line, from 1. It is 0 if the line does not hold the text as it is.
  int column = 0;
  /// Its YAML tag, such as "!tuple", or "!" for text in quotes.
  std::string tag{};
  Origin origin = Origin::kUser;
  /// A declared option's role, if that is not its section's.
  std::optional<Role> role{};

  static Setting of(std::string text) { return {.kind = Kind::kText, .text = std::move(text)}; }

  /// The setting at a dotted path such as "algo.max_kl", or null.
  [[nodiscard]] const Setting* find(std::string_view path) const;
  /// Stores `value` at a dotted path, creating intermediate maps as needed.
  void set(std::string_view path, Setting value);
  void erase(std::string_view path);
  /// Overrides this map with `other`. Nested maps merge recursively; other values are replaced.
  void merge(const Setting& other);

  /// A copy in which every node has that origin, unless it is a preset's.
  [[nodiscard]] Setting from(Origin source) const;

  /// The prefix "file:line: " for a message, or an empty string if it did not come from a file.
  [[nodiscard]] std::string where() const;
  /// The value on one line, for a message.
  [[nodiscard]] std::string describe() const;
};

}  // namespace keel

#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <keel/core/setting.h>
#include <keel/core/spaces.h>

namespace keel {

/// The values that a numeric option accepts. Both ends are included, except the `low` of `above`.
/// Infinity and NaN are never accepted.
struct Range {
  double low = -kInfinity;
  double high = kInfinity;
  bool excludes_low = false;
};
constexpr Range at_least(double low) { return {low}; }
constexpr Range above(double low, double high = kInfinity) { return {low, high, true}; }
constexpr Range between(double low, double high) { return {low, high}; }

/// An option written as [low, high]. Either end may be infinite.
struct Interval {
  double low = -kInfinity;
  double high = kInfinity;

  /// `contains` includes the two ends; `surrounds` excludes them.
  [[nodiscard]] bool contains(double value) const { return low <= value && value <= high; }
  [[nodiscard]] bool surrounds(double value) const { return low < value && value < high; }
};

/// The defaults of schedules that last for the run, or half of it. See `OptionReader::add_length`.
inline constexpr int64_t kWholeRun = -1;
inline constexpr int64_t kHalfRun = -2;

/// One row of the reference that `keel list --options` prints.
struct OptionHelp {
  std::string key;
  std::string default_value;
  std::string rule;
  std::string help;
};

/// Parses and validates one section of the config into an options struct. The struct declares each
/// option once, with its key, field, help string and valid range:
///
///     struct Options {
///       double rate = 0.1;
///       void declare(OptionReader& reader) { reader.add("rate", rate, "Step size", above(0)); }
///     };
///
/// `add` keeps the field's current value as the default if the key is absent, and throws InputError
/// if the value is invalid. The saved config, `--help` and the option reference are generated from
/// the same calls.
class OptionReader {
 public:
  using Declare = std::function<void(OptionReader&)>;
  using Name = std::string_view;

  /// Runs `declare` on `settings` and returns every declared option with its final value, defaults
  /// included. Throws InputError for an invalid value or an undeclared key. If not null, `help`
  /// receives one row per option and `warnings` receives the messages from `warn`.
  static Setting read(const Setting& settings, const Declare& declare,
                      std::vector<OptionHelp>* help = nullptr,
                      std::vector<std::string>* warnings = nullptr);

  /// Gives the next option or section a role: `reader.as(Role::kStart).add(...)`. An option without
  /// one has its section's, which is `kPolicy` under `policy` and otherwise `kTraining`.
  OptionReader& as(Role role) {
    next_role_ = role;
    return *this;
  }

  void add(Name name, bool& value, Name help);
  void add(Name name, int& value, Name help, Range range = {});
  void add(Name name, int64_t& value, Name help, Range range = {});
  void add(Name name, double& value, Name help, Range range = {});
  /// `null` in the config gives `std::nullopt`.
  void add(Name name, std::optional<double>& value, Name help, Range range = {});
  void add(Name name, std::vector<int>& values, Name help, Range range = {});
  void add(Name name, std::vector<double>& values, Name help, Range range = {});
  void add(Name name, Interval& value, Name help);
  /// One finite [low, high], or a list of them. Here the ends may be equal, and a number x stands
  /// for [x, x].
  void add(Name name, std::vector<Interval>& values, Name help);
  /// With `choices`, the text must be one of them, in any letter case.
  void add(Name name, std::string& value, Name help, const std::vector<std::string>& choices = {});
  /// A list of names, or one name.
  void add(Name name, std::vector<std::string>& values, Name help);
  /// A relative path is resolved against the config file's folder, or against the working directory
  /// if it did not come from a file. It is stored as an absolute path.
  void add(Name name, std::filesystem::path& value, Name help);

  /// A schedule's length, written as a number of steps or as a percentage of `total_steps`. `steps`
  /// gets the number. If it starts as `kWholeRun` or `kHalfRun`, the default is 100% or 50%.
  void add_length(Name name, int64_t& steps, Name help);

  /// A whole number from 1 to `most`, or the word auto, which is the default and gives no value.
  /// The saved config keeps the word.
  [[nodiscard]] std::optional<int> add_count(Name name, Name help, int most);

  /// Any YAML, unchecked, for options that are passed on to other code.
  void add(Name name, Setting& value, Name help);

  /// `choices` names the enumerators 0, 1, ... in order.
  template <typename Enum>
    requires std::is_enum_v<Enum>
  void add(Name name, Enum& value, Name help, const std::vector<std::string>& choices) {
    std::string text = choices.at(static_cast<size_t>(value));
    add(name, text, help, choices);
    for (size_t i = 0; i < choices.size(); ++i) {
      if (choices[i] == text) value = static_cast<Enum>(i);
    }
  }

  /// Reads the nested map `name` with `declare`, which runs even if the map is absent.
  void section(Name name, const Declare& declare);
  /// Reads a list of maps, calling `declare` once per entry.
  void list(Name name, Name help, const Declare& declare);
  /// Reads a map whose keys the user chooses. `declare` gets the map's reader and each key in turn.
  void map(Name name, Name help,
           const std::function<void(OptionReader&, const std::string&)>& declare);

  /// Whether the user gave `name`. Use it for a key that has no default: if it is absent, it stays
  /// out of the saved config, but is still suggested for a misspelling.
  [[nodiscard]] bool has(Name name);
  /// What the user wrote for `name`, or null.
  [[nodiscard]] const Setting* given(Name name) const { return settings_.find(name); }
  /// The run's `total_steps`, or 0 where these options are not a run's.
  [[nodiscard]] double total_steps() const;
  /// All the keys that the user wrote in this section.
  [[nodiscard]] std::vector<std::string> keys() const;
  /// Replaces the value of an option that the user has left to a default or a preset, and returns
  /// whether that was so.
  bool revise(Name name, int64_t value);
  /// Throws InputError: "file:line: key is value; `reason`". `name` may be a dotted path.
  [[noreturn]] void refuse(Name name, std::string_view reason) const;
  /// The same, with the line and column of one `part`: a character of a text, or an item of a list.
  [[noreturn]] void refuse(Name name, size_t part, std::string_view reason) const;
  /// Records a warning in the format of `refuse`, for a valid value that is probably a mistake.
  void warn(Name name, std::string_view reason) const;

 private:
  OptionReader(const Setting& settings, std::string prefix, std::vector<OptionHelp>* help,
               std::vector<std::string>* warnings, const OptionReader* root = nullptr)
      : settings_(settings),
        prefix_(std::move(prefix)),
        help_(help),
        warnings_(warnings),
        root_(root != nullptr ? root : this) {}

  [[nodiscard]] std::string sentence(Name name, std::string_view reason) const;
  Setting run(const Declare& declare);
  void record(Name name, Setting value);
  template <typename Value, typename Parse>
  void take(Name name, Value& value, Name help, const std::string& rule, const Parse& parse);

  const Setting& settings_;
  std::string prefix_;
  std::vector<OptionHelp>* help_;
  std::vector<std::string>* warnings_;
  const OptionReader* root_;
  std::optional<Role> next_role_;
  Setting resolved_;
  std::vector<std::string> absent_;
};

}  // namespace keel

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

// Nothing here depends on the locale.
namespace keel {

/// The shortest text that reads back as the same number. Whole numbers have no exponent.
std::string format_number(double value);
std::string format_fixed(double value, int decimals);
/// 1234567 as "1,234,567".
std::string with_commas(int64_t value);
/// "1 epoch", or "1,200 epochs".
std::string counted(int64_t count, std::string_view noun);
/// 1536 as "1.5 KiB".
std::string format_bytes(double bytes);

/// Reads a decimal number, with optional underscores, or an infinity. NaN is not a number.
std::optional<double> parse_number(std::string_view text);
/// Reads a whole number, exactly, in any form that `parse_number` takes.
std::optional<int64_t> parse_integer(std::string_view text);
/// Reads true, yes or on, or false, no or off, in any letter case.
std::optional<bool> parse_bool(std::string_view text);

std::string lowercase(std::string_view text);
std::string replace_all(std::string_view text, std::string_view old, std::string_view replacement);
std::string join(const std::vector<std::string>& words, std::string_view separator = ", ");
/// Lines of cells in columns: the first aligned to the left, and the others to the right.
std::string format_table(const std::vector<std::vector<std::string>>& rows);
/// "did you mean X?" if one of `names` is close to `word`, and otherwise a list of them.
std::string suggest(std::string_view word, const std::vector<std::string>& names);
/// A path as one word for a POSIX shell, which no command will take for a flag.
std::string shell_quote(std::string_view word);

template <typename... Parts>
std::string concat(const Parts&... parts) {
  std::string text;
  const auto append = [&text]<typename Part>(const Part& part) {
    if constexpr (std::is_floating_point_v<Part>) {
      text += format_number(part);
    } else if constexpr (std::is_integral_v<Part> && !std::is_same_v<Part, char>) {
      text += std::to_string(part);
    } else {
      text += part;
    }
  };
  (append(parts), ...);
  return text;
}

}  // namespace keel

#include <keel/core/text.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numeric>

namespace keel {
namespace {

constexpr double kLargestExactInteger = 9007199254740992.0;

template <typename Number>
std::optional<Number> parse_all(std::string_view text) {
  Number value{};
  const char* const begin = std::to_address(text.begin());
  const auto [end, error] = std::from_chars(begin, begin + text.size(), value);
  if (error != std::errc() || end != begin + text.size()) return std::nullopt;
  return value;
}

std::string plain_digits(std::string_view text) {
  std::string digits = lowercase(text.starts_with('+') ? text.substr(1) : text);
  std::erase(digits, '_');
  if (digits == ".inf" || digits == "-.inf") std::erase(digits, '.');
  return digits;
}

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string format_number(double value) {
  if (std::abs(value) <= kLargestExactInteger && value == std::trunc(value)) {
    return std::to_string(static_cast<int64_t>(value));
  }
  std::array<char, 32> buffer{};
  return {buffer.data(), std::to_chars(buffer.begin(), buffer.end(), value).ptr};
}

std::string format_fixed(double value, int decimals) {
  std::array<char, 400> buffer{};
  return {
      buffer.data(),
      std::to_chars(buffer.begin(), buffer.end(), value, std::chars_format::fixed, decimals).ptr};
}

std::string with_commas(int64_t value) {
  std::string text = std::to_string(value);
  for (auto at = std::ssize(text) - 3; at > (value < 0 ? 1 : 0); at -= 3) text.insert(at, 1, ',');
  return text;
}

std::string counted(int64_t count, std::string_view noun) {
  return concat(with_commas(count), ' ', noun, count == 1 ? "" : "s");
}

std::string format_bytes(double bytes) {
  constexpr std::array kUnits = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
  size_t unit = 0;
  for (; std::abs(bytes) >= 1024 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return concat(format_fixed(bytes, unit == 0 ? 0 : 1), ' ', kUnits[unit]);
}

std::optional<double> parse_number(std::string_view text) {
  const auto value = parse_all<double>(plain_digits(text));
  return value && std::isnan(*value) ? std::nullopt : value;
}

std::optional<int64_t> parse_integer(std::string_view text) {
  if (const auto exact = parse_all<int64_t>(plain_digits(text))) return exact;
  const auto value = parse_number(text);
  if (!value || std::abs(*value) > kLargestExactInteger || *value != std::trunc(*value)) return {};
  return static_cast<int64_t>(*value);
}

std::optional<bool> parse_bool(std::string_view text) {
  const std::string word = lowercase(text);
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  return std::nullopt;
}

std::string lowercase(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

std::string replace_all(std::string_view text, std::string_view old, std::string_view replacement) {
  std::string result;
  for (size_t at = 0; (at = text.find(old)) != text.npos; text.remove_prefix(at + old.size())) {
    result.append(text, 0, at).append(replacement);
  }
  return result.append(text);
}

std::string join(const std::vector<std::string>& words, std::string_view separator) {
  std::string text;
  for (const std::string& word : words) {
    if (&word != words.data()) text += separator;
    text += word;
  }
  return text;
}

std::string format_table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - row[i].size(), ' ');
      text += i == 0 ? row[i] + padding : concat("  ", padding, row[i]);
    }
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  return text;
}

std::string suggest(std::string_view word, const std::vector<std::string>& names) {
  if (names.empty()) return "there are none";
  const std::string lower = lowercase(word.substr(0, 100));
  const auto distance = [&](const std::string& name) {
    return edit_distance(lower, lowercase(name));
  };
  const std::string& nearest = *std::ranges::min_element(names, {}, distance);
  if (distance(nearest) <= 1 + lower.size() / 3) return concat("did you mean ", nearest, "?");
  return concat("the choices are ", join(names));
}

std::string shell_quote(std::string_view word) {
  constexpr std::string_view kSafe = "abcdefghijklmnopqrstuvwxyz0123456789_-./=:+";
  if (word.starts_with('-')) return shell_quote(concat("./", word));
  if (!word.empty() && lowercase(word).find_first_not_of(kSafe) == std::string::npos) {
    return std::string(word);
  }
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

}  // namespace keel

#include <keel/io/formats/c_text.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>

#include <keel/core/text.h>

namespace keel {

std::string c_identifier(std::string text) {
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  std::ranges::replace_if(text, [&](char c) { return !is_letter(c) && (c < '0' || c > '9'); }, '_');
  return !text.empty() && is_letter(text.front()) ? text : "policy_" + text;
}

std::string c_float(double value) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  std::array<char, 32> digits{};
  std::to_chars(digits.begin(), digits.end(),
                static_cast<float>(std::clamp(value, -kLargest, kLargest)),
                std::chars_format::scientific);
  return concat(digits.data(), 'f');
}

std::string c_table(const std::string& name, const std::vector<double>& values) {
  std::string text = concat("static const float @_", name, '[', values.size(), "] = {");
  for (size_t i = 0; i < values.size(); ++i)
    text += concat(i % 4 == 0 ? "\n  " : " ", c_float(values[i]), ',');
  return text + "\n};\n";
}

std::string c_table(const std::string& name, const std::vector<float>& values) {
  return c_table(name, std::vector<double>(values.begin(), values.end()));
}

}  // namespace keel

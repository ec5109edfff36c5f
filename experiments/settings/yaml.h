#pragma once

#include <filesystem>

#include <keel/core/setting.h>

namespace keel {

inline constexpr size_t kLargestConfigBytes = 1 << 20;
inline constexpr size_t kDeepestConfig = 32;
/// After aliases are expanded.
inline constexpr size_t kMostConfigValues = 100000;

/// Reads one document, in UTF-8, 16 or 32. Throws InputError with `file` and the line.
Setting parse_yaml(std::string_view text, const std::string& file);
/// The same for a file, which must hold a map.
Setting read_yaml(const std::filesystem::path& file);
std::string to_yaml(const Setting& settings);
/// On one line, as the value of an override.
std::string to_flow_yaml(const Setting& settings);

/// Reads "a.b=value" arguments. A value is YAML, so lists and maps work.
Setting parse_overrides(const std::vector<std::string>& arguments);

}  // namespace keel

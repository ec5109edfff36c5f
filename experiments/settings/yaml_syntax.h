#pragma once

#include <yaml-cpp/eventhandler.h>

#include <string>
#include <string_view>

namespace keel {

/// Runs yaml-cpp's parser over every document of `text`. Throws InputError, with `file`, the line
/// and the likely cause, if it is not valid YAML.
void parse_events(std::string_view text, const std::string& file, YAML::EventHandler& handler);

/// Why an unquoted key or value is not what it looks like, or nothing.
std::string invisible_character_hint(std::string_view text);

}  // namespace keel

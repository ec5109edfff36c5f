#pragma once

#include <string_view>

namespace keel {

/// The text of a file that the build put into the library: an MJCF model, or the presets.
std::string_view embedded_file(std::string_view name);

}  // namespace keel

#pragma once

#include <string>
#include <string_view>

namespace keel {

/// A text file as editors save it, turned into UTF-8 with no byte order mark and with "\n" line
/// ends. Throws InputError for what is not text, and for indentation that YAML would misread.
std::string clean_text(std::string_view bytes, const std::string& file);

}  // namespace keel

#pragma once

#include <string>

namespace keel {

/// The absolute path of a file in the checkout.
std::string source_path(const std::string& relative);

}  // namespace keel

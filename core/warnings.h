#pragma once

#include <functional>
#include <string>

namespace keel {

/// Tells the user of something that does not stop the work. By default it goes to standard error.
void warn(const std::string& message);

/// From now on, the process's warnings go to `handler`, on whichever thread gives them. An empty
/// one brings back the default.
void on_warning(std::function<void(const std::string&)> handler);

}  // namespace keel

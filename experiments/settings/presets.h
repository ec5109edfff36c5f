#pragma once

#include <keel/core/setting.h>

namespace keel {

/// What lies beneath each of the algorithm's presets: fixed values for the options that adapt.
Setting fixed_settings(const std::string& algorithm);

/// The tuned settings for an algorithm on a task, from presets.yaml. They may be empty.
Setting preset_settings(const std::string& algorithm, const std::string& task);

/// The tasks for which `algorithm` has settings of their own.
std::vector<std::string> tuned_tasks(const std::string& algorithm);

}  // namespace keel

#pragma once

#include <keel/core/setting.h>

namespace keel {

/// The tuned settings for an algorithm on a task, from presets.yaml. They may be empty.
Setting preset_settings(const std::string& algorithm, const std::string& task);

/// The tasks for which `algorithm` has settings of their own.
std::vector<std::string> tuned_tasks(const std::string& algorithm);

}  // namespace keel

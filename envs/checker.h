#pragma once

#include <string>
#include <vector>

#include <keel/envs/environment.h>

namespace keel {

/// Runs a task with random actions, and returns a sentence for each rule of `Environment` that it
/// breaks. Empty means that none was found.
std::vector<std::string> check_environment(const Task& task, int steps = 300);

/// The part of that check which needs no stepping.
std::vector<std::string> check_spaces(const Spaces& spaces);

}  // namespace keel

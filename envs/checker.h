#pragma once

#include <string>
#include <vector>

#include <keel/envs/environment.h>

namespace keel {

/// Plays `steps` random actions several times over, and returns a sentence for each rule of
/// `Environment` that the task breaks: observations or channels that are missing, out of bounds or
/// not finite, and episodes that a seed or a saved state does not repeat. An exception from the
/// task becomes such a sentence too.
///
///     EXPECT_THAT(keel::check_environment(config.task()), testing::IsEmpty());
std::vector<std::string> check_environment(const Task& task, int steps = 300);

/// The part of that check which needs no stepping: sizes, bounds and the names of channels.
std::vector<std::string> check_spaces(const Spaces& spaces);

}  // namespace keel

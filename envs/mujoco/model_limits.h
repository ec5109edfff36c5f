#pragma once

#include <cstdint>
#include <string_view>

// Limits on what a model may ask MuJoCo to build, which it would otherwise try without end.
namespace keel {

/// Model files that are open at once: one includes or attaches the next.
inline constexpr int kDeepestModel = 32;
/// Model files that are read, and the copies that they ask for, together.
inline constexpr int64_t kMostModelCopies = 10000;

/// How many copies the `count` attributes of an MJCF text ask for, with nested ones multiplied.
double count_copies(std::string_view mjcf);

}  // namespace keel

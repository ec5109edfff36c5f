#pragma once

#include <keel/core/spaces.h>

namespace keel {

/// A natural gradient's `options`, without CG's early stop if the actions are discrete. A choice
/// often does explain most of its advantage, and stopping there would only slow the learning.
/// The default damping is then higher. A rare or nearly certain choice adds little to the KL, so
/// only damping keeps one batch's noise from deciding it for good.
template <typename Options>
Options for_spaces(Options options, const Spaces& spaces) {
  if (spaces.choices > 0) options.cg.max_curvature.reset();
  return options;
}

}  // namespace keel

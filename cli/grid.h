#pragma once

#include <keel/cli/arguments.h>
#include <keel/experiments/config.h>

namespace keel {

/// One combination of a sweep's `--grid` values.
struct GridPoint {
  /// A "key=value" for each `--grid`, in their order.
  Config::Overrides values;
  Config config;
  /// Where its seeds go. That is `--out` itself if there is no grid.
  std::filesystem::path folder;
};

/// Every combination, with the last key changing fastest. Throws InputError, naming the
/// combination, unless each of them could start to train.
std::vector<GridPoint> read_grid(const Arguments& arguments);

}  // namespace keel

#pragma once

#include <keel/cli/grid.h>
#include <keel/samplers/evaluation.h>

namespace keel {

struct SeedResult {
  int64_t seed;
  int status;
  Evaluation score{};  ///< Only if the status is 0.
};

struct SettingResult {
  const GridPoint& point;
  std::vector<SeedResult> seeds{};
};

/// A line for each seed and statistic, or for a grid, a table with a row for each setting. A
/// setting with a failed seed gets no mean, since one over the survivors would flatter it.
std::string sweep_text(const std::vector<SettingResult>& results);
std::string sweep_json(const std::vector<SettingResult>& results);

}  // namespace keel

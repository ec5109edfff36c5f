#pragma once

#include <string>
#include <vector>

#include <keel/core/metrics.h>
#include <keel/io/formats/csv.h>

namespace keel {

/// Counts what goes wrong in a run without stopping it: episodes that diverge, and updates that
/// change nothing or far too much.
class TrainingWarnings {
 public:
  /// `earlier` is the log of the epochs before a resume.
  explicit TrainingWarnings(const Table& earlier);

  /// Returns the warnings that this epoch calls for.
  std::vector<std::string> add(const Metrics& epoch);
  /// A sentence for each kind that the run has had.
  [[nodiscard]] std::vector<std::string> summary() const;

 private:
  Metrics totals_;
  int64_t epochs_;
  bool warned_of_divergence_ = false;
  bool warned_of_leap_ = false;
};

}  // namespace keel

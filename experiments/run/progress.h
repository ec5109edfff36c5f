#pragma once

#include <keel/core/metrics.h>
#include <keel/core/stopwatch.h>

namespace keel {

/// Shows training on standard error: a bar on a terminal, and plain lines anywhere else.
class Progress {
 public:
  Progress(int64_t first_step, int64_t total_steps);
  ~Progress();

  void show(const Metrics& epoch);
  /// A line of its own.
  void note(const std::string& text);
  /// Leaves the bar, so that something else can be written.
  void end_line();

 private:
  double first_step_;
  double total_steps_;
  bool bar_;
  bool line_open_ = false;
  Stopwatch since_start_;
  double next_show_ = 0;
  double last_return_ = kMissing;
  double last_evaluation_ = kMissing;
};

}  // namespace keel

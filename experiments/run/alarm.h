#pragma once

#include <keel/experiments/config.h>
#include <keel/io/formats/checkpoint.h>

// A run records its memory alarm, and `keel memcheck RUN` replays the run up to it.
namespace keel {

struct RecordedAlarm : MemoryAlarm {
  int rank = 0;  ///< Which of the run's `ranks` raised it.
  int ranks = 1;

  /// As YAML.
  [[nodiscard]] std::string encode() const;
  /// Throws InputError for settings that `encode` would not have written.
  static RecordedAlarm decode(const Setting& record);

  /// The latest checkpoint's epoch that leaves a replay its warm-up before the epoch that grew.
  [[nodiscard]] int64_t latest_start() const { return epoch - 1 - MemoryGuard::kWarmUpEpochs; }
};

/// `config` with no guard, and on one thread, where every lazy allocation happens in the warm-up.
Config traced_config(const Config& config);

/// Trains on `config` again, on one thread, from `start` or else from the beginning, with call
/// stacks on for the epoch that grew. The report has one part, which leaks only if the growth came
/// again. Every rank must call it, and gets a report on itself.
LeakReport replay(const Config& config, const std::optional<Checkpoint>& start,
                  const RecordedAlarm& alarm, Collectives& ranks);

}  // namespace keel

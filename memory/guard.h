#pragma once

#include <keel/core/metrics.h>
#include <keel/core/options.h>
#include <keel/memory/probe.h>

namespace keel {

struct MemoryOptions {
  enum class Check : uint8_t { kAssert, kWarn, kOff };
  Check check = Check::kAssert;

  void declare(OptionReader& reader) {
    reader.add("check", check, "What to do if tensor memory changes between epochs",
               {"assert", "warn", "off"});
  }
};

/// Checks that a device's tensor memory is exactly the same at the end of every epoch. The counters
/// cover the whole process, so any tensor that is kept between epochs counts as growth.
class MemoryGuard {
 public:
  /// The reading at the end of this many epochs is the baseline, for good.
  static constexpr int kWarmUpEpochs = 2;

  /// Throws InputError if it is to assert, but the device's counters do not respond.
  explicit MemoryGuard(c10::Device device, const MemoryOptions& options = {});

  /// Call it when an epoch's temporaries are gone. Throws MemoryError on any change from the
  /// baseline. An epoch that skipped its update does not count as warm-up, since what the update
  /// allocates lazily is still to come. Returns `memory_allocated`, `memory_peak` and `rss`.
  Metrics end_epoch(int64_t epoch, bool updated = true);

  /// The epochs compared with the baseline, or 0 if any differed or the guard cannot vouch.
  [[nodiscard]] int64_t constant_epochs() const { return changed_ ? 0 : compared_; }

 private:
  MemoryProbe probe_;
  MemoryOptions options_;
  int warm_up_left_ = kWarmUpEpochs;
  MemoryReading baseline_;
  MemoryReading reported_;
  int64_t compared_ = 0;
  bool changed_ = false;
};

}  // namespace keel

#pragma once

#include <array>
#include <cstdint>
#include <optional>

// A part of MemoryGuard. Names in keel::detail are not public, and may change.
namespace keel::detail {

/// Tells a heap that keeps growing from one that wobbles, or that grows and then stays. It looks at
/// several spans of epochs at once: a short one finds fast growth soon, and a long one finds slow
/// growth. Its own size is fixed.
class HeapTrend {
 public:
  struct Growth {
    int64_t since_epoch;
    double bytes_per_epoch;
    /// A recent epoch in which the heap rose much, and so one that is worth tracing.
    int64_t steep_epoch;
  };

  /// Takes the reading at the end of each epoch, in order.
  std::optional<Growth> add(int64_t epoch, int64_t bytes);
  /// Whether the shortest span is complete.
  [[nodiscard]] bool has_judged() const { return readings_ > kIntervals; }

 private:
  static constexpr int kIntervals = 10;

  // The readings of `stride` epochs in a row. The lowest stands for them all, which hides buffers
  // that come and go.
  struct Mark {
    int64_t lowest = INT64_MAX;
    int64_t lowest_epoch = 0;
    int64_t largest_jump = INT64_MIN;
    int64_t largest_jump_epoch = 0;
  };
  struct Span {
    int64_t stride;
    int64_t least_growth;  // Bytes, from the first mark to the last.
    std::array<Mark, kIntervals + 1> marks{};

    [[nodiscard]] std::optional<Growth> judge() const;
  };

  std::array<Span, 4> spans_{{{1, 5000000}, {5, 4000000}, {16, 1200000}, {200, 1200000}}};
  int64_t readings_ = 0;
  int64_t last_ = 0;
};

}  // namespace keel::detail

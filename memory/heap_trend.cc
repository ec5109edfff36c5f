#include <keel/memory/heap_trend.h>

#include <algorithm>
#include <vector>

namespace keel::detail {

std::optional<HeapTrend::Growth> HeapTrend::add(int64_t epoch, int64_t bytes) {
  const int64_t jump = readings_++ > 0 ? bytes - last_ : 0;
  last_ = bytes;
  std::optional<Growth> growth;
  for (Span& span : spans_) {
    Mark& mark = span.marks.back();
    if (bytes < mark.lowest) mark.lowest = bytes, mark.lowest_epoch = epoch;
    if (jump > mark.largest_jump) mark.largest_jump = jump, mark.largest_jump_epoch = epoch;
    if (readings_ % span.stride != 0) continue;
    if (!growth && readings_ >= span.stride * std::ssize(span.marks)) growth = span.judge();
    std::shift_left(span.marks.begin(), span.marks.end(), 1);
    span.marks.back() = {};
  }
  return growth;
}

std::optional<HeapTrend::Growth> HeapTrend::Span::judge() const {
  const auto change = [&](int i) { return marks[i].lowest - marks[i - 1].lowest; };
  const int64_t total = marks.back().lowest - marks.front().lowest;
  // One buffer is no trend, however large, so the largest rise is set aside.
  int64_t rest = total;
  for (int i = 1; i <= kIntervals; ++i) rest = std::min(rest, total - change(i));
  if (total < least_growth || rest < least_growth / 2) return std::nullopt;

  const int64_t noise = rest / (2 * kIntervals);
  std::vector<int> rises;
  for (int i = 1; i <= kIntervals; ++i) {
    if (change(i) < -noise) return std::nullopt;
    if (change(i) > noise) rises.push_back(i);
  }
  // The growth must fill the span, and still be going on. A vector that doubles waits twice as long
  // before each rise, so only a longer pause than that means that it has stopped.
  if (rises.size() < 2 || rises.front() > 2) return std::nullopt;
  const int last = rises.back();
  if (kIntervals - last >= 2 * (last - rises[rises.size() - 2])) return std::nullopt;

  // Two rises alone may be two buffers, unless they are a doubling's.
  if (rises.size() == 2 && 2 * change(last) < 3 * change(rises.front())) return std::nullopt;

  const int64_t since = marks.front().lowest_epoch;
  return Growth{
      since, static_cast<double>(total) / static_cast<double>(marks.back().lowest_epoch - since),
      std::ranges::max(marks[last], marks[last - 1], {}, &Mark::largest_jump).largest_jump_epoch};
}

}  // namespace keel::detail

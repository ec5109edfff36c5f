#pragma once

#include <keel/core/metrics.h>
#include <keel/core/platform/files.h>

namespace keel {

/// A new TensorBoard event file in `folder`.
class EventLog {
 public:
  /// TensorBoard drops what earlier files hold from `first_step` on, so a resumed run has one
  /// curve.
  EventLog(const std::filesystem::path& folder, int64_t first_step);

  void append(int64_t step, const Metrics& scalars) const;

 private:
  File file_;
};

}  // namespace keel

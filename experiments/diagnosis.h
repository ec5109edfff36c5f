#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include <keel/core/collectives.h>
#include <keel/core/host_batch.h>
#include <keel/core/metrics.h>

namespace keel {

/// Says why a run is not learning, where its batches and metrics show that. It
/// is not in a checkpoint, and after a resume it looks only at the line search, since it
/// cannot tell a run that has stalled from one that has learned all there is.
class Diagnosis {
 public:
  explicit Diagnosis(const Spaces& spaces);

  /// Returns the reasons that this epoch has shown. Every rank must call it.
  std::vector<std::string> add(const HostBatch& batch, const Metrics& epoch, Collectives& ranks);

 private:
  static constexpr int64_t kWindow = 10;  // Epochs
  using Window = std::array<double, kWindow>;

  void look_for_signal(const HostBatch& batch, Collectives& ranks);
  [[nodiscard]] bool has_stalled() const;
  [[nodiscard]] std::optional<std::string> reason_for_stall(double entropy) const;

  double collapsed_entropy_;
  bool saw_start_ = false;
  bool has_signal_ = false;
  int64_t epochs_ = 0;
  int64_t rejections_ = 0;  // In a row
  int64_t poor_fits_ = 0;   // Likewise
  int64_t returns_ = 0;     // The epochs in which an episode ended
  Window first_returns_{};
  Window last_returns_{};
  bool has_explained_ = false;
};

}  // namespace keel

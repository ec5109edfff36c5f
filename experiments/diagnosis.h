#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include <keel/core/collectives.h>
#include <keel/core/host_batch.h>
#include <keel/core/metrics.h>

namespace keel {

/// Says why a run is not learning, where its batches and metrics show that.
class Diagnosis {
 public:
  explicit Diagnosis(const Spaces& spaces);

  struct Stage {
    /// Otherwise only the line search is judged, since stored weights may have learned all there
    /// is.
    bool began_untrained;
    bool is_last_epoch;
  };

  /// Returns the reasons that this epoch has shown. Every rank must call it.
  std::vector<std::string> add(const HostBatch& batch, const Metrics& epoch, Stage stage,
                               Collectives& ranks);

 private:
  static constexpr int64_t kWindow = 10;  // Epochs

  [[nodiscard]] bool has_stalled() const;
  [[nodiscard]] std::optional<std::string> reason_for_stall(double entropy) const;

  bool is_discrete_;
  double collapsed_entropy_;
  bool has_signal_ = false;
  int64_t epochs_ = 0;
  int64_t rejections_ = 0;  // In a row
  int64_t poor_fits_ = 0;   // Likewise
  int64_t returns_ = 0;     // The epochs in which an episode ended
  double lowest_early_return_ = kInfinity;
  std::array<double, kWindow> last_returns_{};
  bool has_explained_ = false;
};

}  // namespace keel

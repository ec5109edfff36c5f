#pragma once

#include <mujoco/mujoco.h>

#include <optional>
#include <vector>

#include <keel/envs/robot/revision.h>

namespace keel {

/// A model's solid geoms that cannot move, less the fixed base of a robot.
class Ground {
 public:
  Ground() = default;
  /// A height leaves out mocap bodies, which are mostly markers. A start must be clear of them too.
  Ground(const mjModel& model, Revision revision, bool has_mocap = true);

  [[nodiscard]] const std::vector<int>& geoms() const { return geoms_; }
  /// How far a point is above it, or minus how far inside it. Past its edge, or over 10 cm inside
  /// it, that is the point's z.
  [[nodiscard]] double height(const mjModel& model, const mjData& data, const mjtNum* point) const;
  /// The z of a free `joint` at which its bodies just touch the ground that is under them, or that
  /// they are inside. It is nothing if they never would. Only `data`'s derived fields change.
  [[nodiscard]] std::optional<double> resting_height(const mjModel& model, mjData& data,
                                                     int joint) const;
  /// Whether any body under `root` overlaps it.
  [[nodiscard]] bool is_pressed(const mjModel& model, mjData& data, int root) const;

 private:
  [[nodiscard]] double signed_height(const mjModel& model, const mjData& data,
                                     const mjtNum* point) const;
  [[nodiscard]] std::optional<double> gap_to_planes(const mjModel& model, mjData& data,
                                                    int root) const;

  std::vector<int> geoms_;
  bool has_only_planes_ = true;
  Revision revision_ = Revision::kCurrent;
};

}  // namespace keel

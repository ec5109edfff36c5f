#pragma once

#include <string>
#include <vector>

#include <keel/envs/mujoco/mjcf.h>
#include <keel/envs/mujoco/mujoco_environment.h>
#include <keel/envs/mujoco/values.h>
#include <keel/envs/robot/objects.h>

namespace keel {

/// Some numbers of a simulation, chosen in YAML by the names in its model.
class Signal {
 public:
  /// Reads the keys `read`, `of`, `axes` and `relative_to`, and checks them against the model.
  Signal(OptionReader& reader, const mjModel& model);

  /// Adds the current values to the end of `values`.
  void read(const mjModel& model, const mjData& data, Values action, bool healthy,
            std::vector<double>& values) const;

  [[nodiscard]] size_t size() const { return size_; }
  /// Whether it reads fields that `mj_step` leaves one time step behind.
  [[nodiscard]] bool is_derived() const { return source_ > Source::kJointVelocity; }
  [[nodiscard]] bool is_health() const { return source_ == Source::kHealthy; }
  [[nodiscard]] bool is_action() const { return source_ == Source::kAction; }

 private:
  enum class Source : uint8_t {
    kHealthy,
    kAction,
    kJointPosition,
    kJointVelocity,
    kBodyPosition,
    kBodyOrientation,
    kBodyUp,
    kBodyVelocity,
    kBodyAngularVelocity,
    kSitePosition,
    kSiteVelocity,
    kSensor,
  };
  struct Object {
    mjtObj type;
    int id;
  };

  [[nodiscard]] mjtObj object_type() const;
  [[nodiscard]] int width(const mjModel& model, int id) const;
  [[nodiscard]] double element(const mjModel& model, const mjData& data, Values action, int id,
                               int axis) const;
  void read_objects(OptionReader& reader, const mjModel& model);
  void read_axes(OptionReader& reader, const mjModel& model);
  void read_origin(OptionReader& reader, const mjModel& model);

  Source source_ = Source::kHealthy;
  std::vector<int> ids_;
  std::vector<int> axes_;
  Object origin_{mjOBJ_BODY, 0};  // The world.
  size_t size_ = 0;
};

}  // namespace keel

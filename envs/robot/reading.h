#pragma once

#include <array>
#include <string>
#include <vector>

#include <keel/envs/mujoco/values.h>
#include <keel/envs/robot/ground.h>
#include <keel/envs/robot/objects.h>

namespace keel {

/// Some numbers of a simulation, chosen in YAML by the names in its model.
struct Reading {
  enum class Source : uint8_t {
    kHealthy,
    kAction,
    kTarget,
    kActuatorForce,
    kActuatorPower,
    kJointPosition,
    kJointVelocity,
    kJointAcceleration,
    kJointTorque,
    kJointLimitDistance,
    kBodyPosition,
    kBodyOrientation,
    kBodyUp,
    kBodyVelocity,
    kBodyAngularVelocity,
    kBodyHeight,
    kSitePosition,
    kSiteVelocity,
    kSiteHeight,
    kContact,
    kContactForce,
    kSensor,
  };
  /// A body or a site. The default is the world.
  struct Place {
    mjtObj type = mjOBJ_BODY;
    int id = 0;

    [[nodiscard]] bool is_world() const { return type == mjOBJ_BODY && id == 0; }
  };

  /// Reads `read` and the keys that go with it, and checks them against the model. `start` is the
  /// `qpos` that episodes start from.
  Reading(OptionReader& reader, const mjModel& model, Values start, Revision revision);

  /// Fills `values`, which has `size` numbers. The caller fills in `healthy`.
  void read(const mjModel& model, const mjData& data, Values action, Values target,
            std::span<double> values) const;

  [[nodiscard]] std::string name() const;
  [[nodiscard]] mjtObj object_type() const;
  [[nodiscard]] int width(const mjModel& model, int id) const;
  /// How much of the forward pass must be current: `mj_step` leaves it one time step behind.
  [[nodiscard]] mjtStage stage(const mjModel& model) const;

  Source source = Source::kHealthy;
  /// Each gives one set of numbers. Only a contact reads several objects, its geoms, as one.
  std::vector<std::vector<int>> groups;
  std::vector<int> axes;
  Place origin;
  Place frame;
  /// The geoms that a contact may be with.
  std::vector<int> others;
  /// What a height is measured from.
  Ground ground;
  /// Subtracted from the numbers, unless it is empty.
  std::vector<double> offsets;
  size_t size = 0;
};

}  // namespace keel

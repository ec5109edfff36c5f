#pragma once

#include <keel/envs/robot/commands.h>

namespace keel {

/// A random change to a robot's model or state: an entry of `events`.
struct Event {
  enum class Change : uint8_t { kSet, kAdd, kScale };
  enum class Field : uint8_t {
    kGeomFriction,
    kBodyMass,
    kBodyCom,
    kJointDamping,
    kJointFriction,
    kJointArmature,
    kActuatorKp,
    kActuatorKv,
    kJointPosition,
    kJointVelocity,  // These two are state, and the rest are of the model.
  };
  /// One number that the event changes, with a draw of its own.
  struct Target {
    int id;
    int axis;
    Interval range;             ///< Over all of training.
    bool is_stiffness = false;  ///< Whether it is a position servo's kp.
  };

  /// `earlier` are the entries before this one, which it is checked together with.
  Event(OptionReader& reader, const Model& model, const std::vector<Event>& earlier,
        Revision own_revision);

  [[nodiscard]] bool changes_model() const { return field < Field::kJointPosition; }
  /// Whether `mj_setConst` must follow.
  [[nodiscard]] bool changes_inertia() const {
    return field == Field::kBodyMass || field == Field::kBodyCom || field == Field::kJointArmature;
  }

  /// `draws` has a number for each target.
  void apply(Values draws, mjModel& model) const;
  void apply(Values draws, const mjModel& model, mjData& data) const;
  /// Puts back every number of `model` that `apply` changes.
  void undo(const mjModel& original, mjModel& model) const;

  Change change = Change::kSet;
  Field field = Field::kGeomFriction;
  std::vector<Target> targets;
  /// Target i has range i, and they repeat if they are fewer.
  Ranges ranges;
  std::optional<Interval> every;
  Revision revision;

 private:
  void move(Values draws, const mjModel& model, mjData& data) const;

  Ground ground_;
};

}  // namespace keel

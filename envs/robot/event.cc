#include <keel/envs/robot/event.h>

#include <algorithm>
#include <map>
#include <numeric>

#include <keel/core/text.h>
#include <keel/envs/mujoco/model_copy.h>

namespace keel {
namespace {

using Field = Event::Field;

const std::vector<std::string> kChangeNames = {"set", "add", "scale"};
const std::vector<std::string> kFieldNames = {
    "geom_friction",  "body_mass",   "body_com",    "joint_damping",  "joint_friction",
    "joint_armature", "actuator_kp", "actuator_kv", "joint_position", "joint_velocity"};

mjtObj object_type(Field field) {
  if (field == Field::kGeomFriction) return mjOBJ_GEOM;
  if (field == Field::kBodyMass || field == Field::kBodyCom) return mjOBJ_BODY;
  return field == Field::kActuatorKp || field == Field::kActuatorKv ? mjOBJ_ACTUATOR : mjOBJ_JOINT;
}

int field_width(Field field, const mjModel& model, int id) {
  if (object_type(field) == mjOBJ_JOINT) return velocity_width(model.jnt_type[id]);
  return field == Field::kGeomFriction || field == Field::kBodyCom ? 3 : 1;
}

// A position servo's force is gain × control + bias₀ - kp × length - kv × velocity. Any other
// actuator's kp is its gain.
bool has_stiffness(const Event& event, const mjModel& model, int id) {
  const double pull = model.actuator_biasprm[id * mjNBIAS + 1];
  return event.field == Field::kActuatorKp && event.revision != Revision::kFirst &&
         model.actuator_biastype[id] == mjBIAS_AFFINE && pull < 0;
}

// `model` is const only in name, as its arrays are not.
mjtNum& parameter(Field field, const mjModel& model, const Event::Target& target) {
  const int id = target.id;
  if (target.is_stiffness) return model.actuator_biasprm[id * mjNBIAS + 1];
  if (field == Field::kGeomFriction) return model.geom_friction[3 * id + target.axis];
  if (field == Field::kBodyMass) return model.body_mass[id];
  if (field == Field::kBodyCom) return model.body_ipos[3 * id + target.axis];
  if (field == Field::kActuatorKp) return model.actuator_gainprm[id * mjNGAIN];
  if (field == Field::kActuatorKv) return model.actuator_biasprm[id * mjNBIAS + 2];
  const int dof = model.jnt_dofadr[id] + target.axis;
  if (field == Field::kJointDamping) return model.dof_damping[dof];
  return field == Field::kJointFriction ? model.dof_frictionloss[dof] : model.dof_armature[dof];
}

// The model holds a servo's kp and kv with a minus.
double sign_of(Field field, const Event::Target& target) {
  return field == Field::kActuatorKv || target.is_stiffness ? -1 : 1;
}

// Keeps a servo's target where it was, after one of its gains has gone from `before` to `after`.
void keep_target(const Event& event, const Event::Target& target, double before, double after,
                 mjModel& model) {
  mjtNum& gain = model.actuator_gainprm[target.id * mjNGAIN];
  mjtNum* const bias = model.actuator_biasprm + target.id * mjNBIAS;
  const auto follow = [&](mjtNum& other) {
    if (other == -before) {
      other = -after;
    } else if (event.revision != Revision::kFirst) {
      other *= after / before;
    }
  };
  const bool is_kp = event.field == Field::kActuatorKp;
  const bool sets_speed = bias[1] == 0 && !target.is_stiffness;
  if (!is_kp && !sets_speed) return;
  if (event.revision != Revision::kFirst) bias[0] *= after / before;
  if (is_kp && !target.is_stiffness) return follow(bias[sets_speed ? 2 : 1]);
  if (model.actuator_gaintype[target.id] == mjGAIN_FIXED) follow(gain);  // A pid's is its ki.
}

double changed(Event::Change change, double value, double draw) {
  return change == Event::Change::kSet   ? draw
         : change == Event::Change::kAdd ? value + draw
                                         : value * draw;
}

bool is_rotation(const mjModel& model, const Event::Target& target) {
  return model.jnt_type[target.id] == mjJNT_BALL || target.axis >= 3;
}

std::vector<Event::Target> read_targets(OptionReader& reader, const mjModel& model, Field field,
                                        Ranges& ranges) {
  const std::vector<int> ids = read_objects(reader, "of", model, object_type(field));
  int narrowest = 6;
  for (const int id : ids) narrowest = std::min(narrowest, field_width(field, model, id));
  std::vector<int> axes = read_axes(reader, narrowest, {"x", "y", "z", "roll", "pitch", "yaw"});
  // Torsional and rolling friction have other units, and are far smaller.
  if (axes.empty() && field == Field::kGeomFriction) axes = {0};
  std::vector<Event::Target> targets;
  for (const int id : ids) {
    const int count = axes.empty() ? field_width(field, model, id) : static_cast<int>(axes.size());
    for (int i = 0; i < count; ++i) targets.push_back({id, axes.empty() ? i : axes[i], {}});
  }
  ranges = Ranges(reader, {"set", "add", "scale", "of", "axes", "every"});
  if (ranges.size() != 1 && ranges.size() != targets.size() &&
      ranges.size() * ids.size() != targets.size()) {
    reader.refuse("uniform",
                  concat("give one [low, high], or one for each axis, or one for each of the ",
                         counted(std::ssize(targets), "number"), " that it changes"));
  }
  for (size_t i = 0; i < targets.size(); ++i) targets[i].range = ranges.widest()[i % ranges.size()];
  return targets;
}

// MuJoCo takes the friction of the geom with the higher priority, or else the higher friction.
std::string overriding_friction(const mjModel& model, const std::vector<Event>& events) {
  const auto is_random = [&](int geom) {
    return std::ranges::any_of(events, [&](const Event& event) {
      return event.field == Field::kGeomFriction &&
             std::ranges::count(event.targets, geom, &Event::Target::id) > 0;
    });
  };
  for (const auto& [geom, axis, range, is_stiffness] : events.back().targets) {
    if (is_paired(model, geom)) return "it is in a contact <pair>, which has a friction of its own";
    for (int other = 0; other < model.ngeom; ++other) {
      const bool can_touch =
          ((model.geom_contype[geom] & model.geom_conaffinity[other]) |
           (model.geom_contype[other] & model.geom_conaffinity[geom])) != 0 &&
          model.body_rootid[model.geom_bodyid[geom]] != model.body_rootid[model.geom_bodyid[other]];
      const int lead = model.geom_priority[other] - model.geom_priority[geom];
      const bool wins = lead > 0 || (lead == 0 && model.geom_friction[3 * other + axis] >
                                                      model.geom_friction[3 * geom + axis]);
      if (!can_touch || !wins || is_random(other)) continue;
      const std::string name = name_of(model, mjOBJ_GEOM, other);
      return concat("contacts with geom ", name.empty() ? concat("number ", other) : name,
                    " can take that geom's friction instead; give these geoms a higher priority in "
                    "the model, or name both");
    }
  }
  return "";
}

// Applies every event's lowest draws, and so finds the lowest value that a parameter can take.
void check_lowest_values(const OptionReader& reader, const Model& model,
                         const std::vector<Event>& events) {
  const std::shared_ptr<mjModel> lowest = light_copy(model);
  const Event& last = events.back();
  for (const Event& event : events) {
    for (const Event::Target& target : event.targets) {
      if (event.field != last.field) continue;
      mjtNum& value = parameter(event.field, *lowest, target);
      const double sign = sign_of(event.field, target);
      const double drawn = changed(event.change, sign * value, target.range.low);
      value = sign * (event.every ? std::min(drawn, sign * value) : drawn);
    }
  }
  bool all_zero = true;
  for (const Event::Target& target : last.targets) {
    const double value = sign_of(last.field, target) * parameter(last.field, *lowest, target);
    const bool loses_mass =
        last.field == Field::kBodyMass && value == 0 && model->body_mass[target.id] > 0;
    if (last.field != Field::kBodyCom && (value < 0 || loses_mass)) {
      reader.refuse("uniform",
                    concat("that can take the ", kFieldNames[static_cast<size_t>(last.field)],
                           " of ", name_of(*model, object_type(last.field), target.id), " down to ",
                           value, "; raise the low end"));
    }
    all_zero &= value == 0 && target.range.low != 0;
  }
  if (all_zero && last.change == Event::Change::kScale)
    reader.warn("scale", "the model has 0 there, so scaling does nothing; use set or add");
  if (last.field != Field::kGeomFriction) return;
  if (const std::string fault = overriding_friction(*lowest, events); !fault.empty())
    reader.warn("of", fault);
}

}  // namespace

Event::Event(OptionReader& reader, const Model& model, const std::vector<Event>& earlier,
             Revision own_revision)
    : revision(own_revision) {
  std::vector<std::string> keys = kChangeNames;
  std::erase_if(keys, [&](const std::string& key) { return !reader.has(key); });
  if (keys.size() != 1)
    reader.refuse(keys.empty() ? "set" : keys[1],
                  "an event has one of set, add and scale, as in {add: body_mass, ...}");
  change = static_cast<Change>(std::ranges::find(kChangeNames, keys[0]) - kChangeNames.begin());
  reader.add(keys[0], field, "What to change", kFieldNames);
  targets = read_targets(reader, *model, field, ranges);
  if (field == Field::kJointPosition && revision != Revision::kFirst)
    ground_ = Ground(*model, revision);
  every = read_every(reader);
  for (Target& target : targets) {
    if (field == Field::kJointPosition && change != Change::kAdd && is_rotation(*model, target)) {
      reader.refuse(
          keys[0],
          "a ball or free joint can be turned only with add; use that, or axes: [x, y, z]");
    }
    if (object_type(field) != mjOBJ_ACTUATOR) continue;
    target.is_stiffness = has_stiffness(*this, *model, target.id);
    const int gain = model->actuator_gaintype[target.id];
    const bool is_pid = gain == mjGAIN_PID && (target.is_stiffness || field == Field::kActuatorKv);
    if ((gain != mjGAIN_FIXED && !is_pid) ||
        (field == Field::kActuatorKv && model->actuator_biastype[target.id] != mjBIAS_AFFINE)) {
      reader.refuse("of",
                    concat("actuator ", name_of(*model, mjOBJ_ACTUATOR, target.id),
                           " has no such gain; a <position>, <velocity> or <pid> servo has both, "
                           "and a <motor> only a kp"));
    }
  }
  if (!changes_model()) return;
  std::vector<Event> all = earlier;
  all.push_back(*this);
  check_lowest_values(reader, model, all);
}

void Event::apply(Values draws, mjModel& model) const {
  for (size_t i = 0; i < targets.size(); ++i) {
    const int id = targets[i].id;
    mjtNum& value = parameter(field, model, targets[i]);
    const double before = value;
    const double sign = sign_of(field, targets[i]);
    value = sign * changed(change, sign * before, draws[i]);
    // The body keeps its shape, and so its inertia follows its mass.
    if (field == Field::kBodyMass && before > 0)
      mju_scl3(model.body_inertia + 3 * id, model.body_inertia + 3 * id, value / before);
    if (object_type(field) == mjOBJ_ACTUATOR && before != 0)
      keep_target(*this, targets[i], before, value, model);
  }
}

void Event::undo(const mjModel& original, mjModel& model) const {
  for (const Target& target : targets) {
    const int id = target.id;
    parameter(field, model, target) = parameter(field, original, target);
    if (field == Field::kBodyMass)
      mju_copy3(model.body_inertia + 3 * id, original.body_inertia + 3 * id);
    if (object_type(field) != mjOBJ_ACTUATOR) continue;
    model.actuator_gainprm[id * mjNGAIN] = original.actuator_gainprm[id * mjNGAIN];
    mju_copy3(model.actuator_biasprm + id * mjNBIAS, original.actuator_biasprm + id * mjNBIAS);
  }
}

// A free body that stood on the ground stays on it, and no other ends up inside it.
void Event::apply(Values draws, const mjModel& model, mjData& data) const {
  constexpr double kStanding = 0.1;
  std::map<int, std::pair<double, std::optional<double>>> before;  // Its z, and where it would rest
  const auto z_of = [&](int joint) -> mjtNum& { return data.qpos[model.jnt_qposadr[joint] + 2]; };
  for (const Target& target : targets) {
    const int id = target.id;
    if (!ground_.geoms().empty() && model.jnt_type[id] == mjJNT_FREE && !before.contains(id))
      before[id] = {z_of(id), ground_.resting_height(model, data, id)};
  }
  move(draws, model, data);
  for (const auto& [joint, earlier] : before) {
    const auto [z, rested] = earlier;
    const std::optional<double> rests = ground_.resting_height(model, data, joint);
    if (!rests) continue;
    const auto is_its_z = [id = joint](const Target& it) { return it.id == id && it.axis == 2; };
    const bool sets_z = change != Change::kAdd && std::ranges::any_of(targets, is_its_z);
    const bool stood = !sets_z && rested && z - *rested < kStanding;
    z_of(joint) = stood ? z_of(joint) + (*rests - *rested) : std::max(z_of(joint), *rests);
  }
}

void Event::move(Values draws, const mjModel& model, mjData& data) const {
  for (size_t i = 0; i < targets.size(); ++i) {
    const int joint = targets[i].id;
    const int axis = targets[i].axis;
    mjtNum* const position = data.qpos + model.jnt_qposadr[joint];
    if (field == Field::kJointVelocity) {
      mjtNum& velocity = data.qvel[model.jnt_dofadr[joint] + axis];
      velocity = changed(change, velocity, draws[i]);
    } else if (is_rotation(model, targets[i])) {
      mjtNum* const orientation = position + (axis >= 3 ? 3 : 0);
      std::array<mjtNum, 3> direction{};
      std::array<mjtNum, 4> turn{};
      direction.at(axis % 3) = 1;
      mju_axisAngle2Quat(turn.data(), direction.data(), draws[i]);
      mju_mulQuat(orientation, turn.data(), orientation);
    } else {
      position[axis] = changed(change, position[axis], draws[i]);
      if (model.jnt_limited[joint] != 0)
        position[axis] =
            std::clamp(position[axis], model.jnt_range[2 * joint], model.jnt_range[2 * joint + 1]);
    }
  }
}

}  // namespace keel

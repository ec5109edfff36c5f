// How a reading is described in YAML. reading_values.cc takes its numbers from a simulation.
#include <keel/envs/robot/reading.h>

#include <algorithm>

#include <keel/core/text.h>

namespace keel {
namespace {

using Source = Reading::Source;

const std::vector<std::string> kSourceNames = {"healthy",
                                               "action",
                                               "target",
                                               "actuator_force",
                                               "actuator_power",
                                               "joint_position",
                                               "joint_velocity",
                                               "joint_acceleration",
                                               "joint_torque",
                                               "joint_limit_distance",
                                               "body_position",
                                               "body_orientation",
                                               "body_up",
                                               "body_velocity",
                                               "body_angular_velocity",
                                               "body_height",
                                               "site_position",
                                               "site_velocity",
                                               "site_height",
                                               "contact",
                                               "contact_force",
                                               "sensor"};

bool is_one_of(Source source, std::initializer_list<Source> sources) {
  return std::ranges::count(sources, source) > 0;
}

Reading::Place read_place(OptionReader& reader, std::string_view key, std::string& name,
                          const mjModel& model) {
  reader.add(key, name, "A site or body");
  const auto id_as = [&](mjtObj type) { return mj_name2id(&model, type, name.c_str()); };
  if (id_as(mjOBJ_SITE) >= 0 && id_as(mjOBJ_BODY) >= 0) {
    reader.warn(key, "a site and a body both have that name, and the site is used; rename one");
  }
  for (const mjtObj type : {mjOBJ_SITE, mjOBJ_BODY}) {
    if (id_as(type) >= 0) return {type, id_as(type)};
  }
  std::vector<std::string> known = object_names(model, mjOBJ_SITE);
  std::ranges::copy(object_names(model, mjOBJ_BODY), std::back_inserter(known));
  reader.refuse(key, 0, no_such("site or body", name, known));
}

void choose_objects(OptionReader& reader, const mjModel& model, Reading& reading) {
  if (reading.object_type() == mjOBJ_GEOM) {
    reading.groups = read_groups(reader, "of", model, mjOBJ_GEOM);
    if (reader.has("with")) reading.others = read_objects(reader, "with", model, mjOBJ_GEOM);
    const auto is_solid = [&](int geom) { return can_collide(model, geom); };
    for (const std::vector<int>& geoms : reading.groups) {
      if (std::ranges::any_of(geoms, is_solid) || reader.given("of") == nullptr) continue;
      reader.warn(
          "of",
          concat("the geoms named on body ",
                 name_of(model, mjOBJ_BODY, model.geom_bodyid[geoms[0]]),
                 " cannot collide, so this always reads 0; give them a contype or conaffinity"));
      break;
    }
    return;
  }
  for (const int id : read_objects(reader, "of", model, reading.object_type())) {
    if (reading.width(model, id) > 0) reading.groups.push_back({id});
  }
  if (reading.groups.empty()) {
    reader.refuse("of", reading.source <= Source::kTarget
                            ? "none of those has a control"
                            : "none of those is a hinge or slide joint with a range");
  }
}

void choose_axes(OptionReader& reader, const mjModel& model, Reading& reading) {
  std::vector<int> widths;
  widths.reserve(reading.groups.size());
  for (const auto& group : reading.groups) widths.push_back(reading.width(model, group[0]));
  // Four numbers are a quaternion. Among other readings, its letters would be ambiguous.
  std::vector<std::string> letters;
  if (std::ranges::count(widths, 4) == 0) letters = {"x", "y", "z"};
  if (std::ranges::count(widths, 4) == std::ssize(widths)) letters = {"w", "x", "y", "z"};
  reading.axes = read_axes(reader, std::ranges::min(widths), letters);
  for (const int width : widths) reading.size += reading.axes.empty() ? width : reading.axes.size();
}

void choose_frame(OptionReader& reader, const mjModel& model, Reading& reading) {
  const bool is_position =
      is_one_of(reading.source, {Source::kBodyPosition, Source::kSitePosition});
  const bool can_turn =
      is_position || is_one_of(reading.source, {Source::kBodyOrientation, Source::kBodyUp,
                                                Source::kBodyVelocity, Source::kBodyAngularVelocity,
                                                Source::kSiteVelocity, Source::kContactForce});
  std::string name = "world";
  if (can_turn && reader.has("frame")) reading.frame = read_place(reader, "frame", name, model);
  if (is_position) reading.origin = read_place(reader, "relative_to", name, model);
}

std::vector<double> read_start_offsets(OptionReader& reader, const mjModel& model,
                                       const Reading& reading, Values start) {
  std::string word;
  reader.add("relative_to", word, "Subtracts the pose that episodes start from", {"start"});
  const Data data = make_data(model);
  std::ranges::copy(start, data->qpos);
  std::vector<double> offsets(reading.size);
  reading.read(model, *data, {}, {}, offsets);
  return offsets;
}

}  // namespace

Reading::Reading(OptionReader& reader, const mjModel& model, Values start, Revision revision) {
  reader.add("read", source, "What to read", kSourceNames);
  if (source == Source::kHealthy) {
    size = 1;
    return;
  }
  choose_objects(reader, model, *this);
  choose_axes(reader, model, *this);
  choose_frame(reader, model, *this);
  if (source == Source::kJointPosition && reader.has("relative_to"))
    offsets = read_start_offsets(reader, model, *this, start);
  if (is_one_of(source, {Source::kBodyHeight, Source::kSiteHeight})) {
    ground = Ground(model, revision, /*has_mocap=*/revision == Revision::kFirst);
    if (ground.geoms().empty()) reader.refuse("read", "the model has no ground; add `floor: true`");
  }
  const auto is_noisy = [&](const auto& group) { return model.sensor_noise[group[0]] > 0; };
  if (source == Source::kSensor && std::ranges::any_of(groups, is_noisy) &&
      reader.given("noise") == nullptr && reader.given("noise_std") == nullptr) {
    reader.warn("read",
                "the model gives it a noise attribute, which MuJoCo does not apply; give the "
                "observation a `noise`");
  }
}

std::string Reading::name() const { return kSourceNames[static_cast<size_t>(source)]; }

mjtObj Reading::object_type() const {
  if (source <= Source::kActuatorPower) return mjOBJ_ACTUATOR;
  if (source <= Source::kJointLimitDistance) return mjOBJ_JOINT;
  if (source <= Source::kBodyHeight) return mjOBJ_BODY;
  if (source <= Source::kSiteHeight) return mjOBJ_SITE;
  return source == Source::kSensor ? mjOBJ_SENSOR : mjOBJ_GEOM;
}

int Reading::width(const mjModel& model, int id) const {
  if (source <= Source::kTarget) return model.actuator_ctrlnum[id];
  if (source == Source::kActuatorForce) return model.actuator_outnum[id];
  if (source == Source::kJointPosition) return position_width(model.jnt_type[id]);
  if (source == Source::kJointLimitDistance)
    return model.jnt_limited[id] != 0 && position_width(model.jnt_type[id]) == 1 ? 1 : 0;
  if (object_type() == mjOBJ_JOINT) return velocity_width(model.jnt_type[id]);
  if (source == Source::kSensor) return model.sensor_dim[id];
  if (source == Source::kBodyOrientation) return 4;
  return is_one_of(source, {Source::kActuatorPower, Source::kBodyHeight, Source::kSiteHeight,
                            Source::kContact})
             ? 1
             : 3;
}

mjtStage Reading::stage(const mjModel& model) const {
  if (is_one_of(source, {Source::kHealthy, Source::kAction, Source::kTarget, Source::kJointPosition,
                         Source::kJointVelocity, Source::kJointLimitDistance}))
    return mjSTAGE_NONE;
  const auto needs_forces = [&](const auto& group) {
    return model.sensor_needstage[group[0]] == mjSTAGE_ACC;
  };
  if (source == Source::kSensor && std::ranges::any_of(groups, needs_forces)) return mjSTAGE_ACC;
  return is_one_of(source,
                   {Source::kActuatorForce, Source::kActuatorPower, Source::kJointAcceleration,
                    Source::kJointTorque, Source::kContactForce})
             ? mjSTAGE_ACC
             : mjSTAGE_VEL;
}

}  // namespace keel

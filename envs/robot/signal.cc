#include <keel/envs/robot/signal.h>

#include <algorithm>
#include <array>

#include <keel/core/text.h>

namespace keel {
namespace {

int object_count(const mjModel& model, mjtObj type) {
  if (type == mjOBJ_JOINT) return static_cast<int>(model.njnt);
  if (type == mjOBJ_SITE) return static_cast<int>(model.nsite);
  if (type == mjOBJ_SENSOR) return static_cast<int>(model.nsensor);
  if (type == mjOBJ_ACTUATOR) return static_cast<int>(model.nactuator);
  return static_cast<int>(type == mjOBJ_KEY ? model.nkey : model.nbody);
}

const mjtNum* place_of(const mjData& data, mjtObj type, int64_t id) {
  return (type == mjOBJ_SITE ? data.site_xpos : data.xpos) + 3 * id;
}

}  // namespace

Signal::Signal(OptionReader& reader, const mjModel& model) {
  const std::vector<std::string> sources = {
      "healthy",          "action",  "joint_position", "joint_velocity",        "body_position",
      "body_orientation", "body_up", "body_velocity",  "body_angular_velocity", "site_position",
      "site_velocity",    "sensor"};
  if (reader.given("read") == nullptr) reader.refuse("read", concat("use one of ", join(sources)));
  reader.add("read", source_, "What to read", sources);
  if (is_health()) {
    size_ = 1;
    return;
  }
  read_objects(reader, model);
  read_axes(reader, model);
  if (source_ == Source::kBodyPosition || source_ == Source::kSitePosition) {
    read_origin(reader, model);
  }
  const auto is_noisy = [&](int id) { return model.sensor_noise[id] > 0; };
  if (source_ == Source::kSensor && std::ranges::any_of(ids_, is_noisy)) {
    reader.warn("read",
                "the model gives it a noise attribute, which neither MuJoCo nor Keel applies");
  }
  for (const int id : ids_) size_ += axes_.empty() ? width(model, id) : axes_.size();
}

mjtObj Signal::object_type() const {
  if (source_ == Source::kAction) return mjOBJ_ACTUATOR;
  if (source_ <= Source::kJointVelocity) return mjOBJ_JOINT;
  if (source_ <= Source::kBodyAngularVelocity) return mjOBJ_BODY;
  return source_ == Source::kSensor ? mjOBJ_SENSOR : mjOBJ_SITE;
}

void Signal::read_objects(OptionReader& reader, const mjModel& model) {
  const mjtObj type = object_type();
  const char* const noun = mju_type2Str(type);
  std::vector<std::string> names;
  reader.add("of", names, "Names in the model; empty means all");
  for (const std::string& name : names) {
    ids_.push_back(mj_name2id(&model, type, name.c_str()));
    if (ids_.back() >= 0) continue;
    reader.refuse("of", concat("the model has no ", noun, " named ", name, "; ",
                               suggest(name, object_names(model, type))));
  }
  for (int id = type == mjOBJ_BODY ? 1 : 0; names.empty() && id < object_count(model, type); ++id) {
    if (width(model, id) > 0) ids_.push_back(id);  // An actuator may have no controls.
  }
  if (ids_.empty()) reader.refuse("read", concat("the model has no ", noun, "; add one"));
}

void Signal::read_axes(OptionReader& reader, const mjModel& model) {
  std::vector<std::string> names;
  reader.add("axes", names, "x, y, z or indices from 0; empty means all");
  int narrowest = width(model, ids_.front());
  for (const int id : ids_) narrowest = std::min(narrowest, width(model, id));
  // Four numbers are a quaternion. Among other readings, its letters would be ambiguous.
  const auto quaternions =
      std::ranges::count_if(ids_, [&](int id) { return width(model, id) == 4; });
  const std::string letters = quaternions == 0                  ? "xyz"
                              : quaternions == std::ssize(ids_) ? "wxyz"
                                                                : "";
  for (const std::string& name : names) {
    const size_t letter = name.size() == 1 ? letters.find(lowercase(name)) : std::string::npos;
    const int64_t axis = letter != std::string::npos ? static_cast<int64_t>(letter)
                                                     : parse_integer(name).value_or(-1);
    if (axis < 0 || axis >= narrowest) {
      reader.refuse("axes", concat("each must be x, y, z or an index, and this reading has only "
                                   "indices 0 to ",
                                   narrowest - 1));
    }
    axes_.push_back(static_cast<int>(axis));
  }
}

void Signal::read_origin(OptionReader& reader, const mjModel& model) {
  std::string name = "world";
  reader.add("relative_to", name, "A site or body whose position is subtracted");
  const auto has = [&](mjtObj type) { return mj_name2id(&model, type, name.c_str()) >= 0; };
  if (has(mjOBJ_SITE) && has(mjOBJ_BODY)) {
    reader.warn("relative_to",
                "a site and a body both have that name, and the site is used; rename one");
  }
  for (const mjtObj type : {mjOBJ_SITE, mjOBJ_BODY}) {
    origin_ = {type, mj_name2id(&model, type, name.c_str())};
    if (origin_.id >= 0) return;
  }
  std::vector<std::string> known = object_names(model, mjOBJ_SITE);
  std::ranges::copy(object_names(model, mjOBJ_BODY), std::back_inserter(known));
  reader.refuse("relative_to",
                concat("the model has no such site or body; ", suggest(name, known)));
}

int Signal::width(const mjModel& model, int id) const {
  // By joint type: free, ball, slide, hinge.
  constexpr std::array kPositions = {7, 4, 1, 1};
  constexpr std::array kVelocities = {6, 3, 1, 1};
  if (source_ == Source::kAction) return model.actuator_ctrlnum[id];
  if (source_ == Source::kJointPosition) return kPositions.at(model.jnt_type[id]);
  if (source_ == Source::kJointVelocity) return kVelocities.at(model.jnt_type[id]);
  if (source_ == Source::kSensor) return model.sensor_dim[id];
  return source_ == Source::kBodyOrientation ? 4 : 3;
}

double Signal::element(const mjModel& model, const mjData& data, Values action, int id,
                       int axis) const {
  switch (source_) {
    case Source::kAction:
      return action[model.actuator_ctrladr[id] + axis];
    case Source::kJointPosition:
      return data.qpos[model.jnt_qposadr[id] + axis];
    case Source::kJointVelocity:
      return data.qvel[model.jnt_dofadr[id] + axis];
    case Source::kBodyPosition:
    case Source::kSitePosition:
      return place_of(data, object_type(), id)[axis] -
             place_of(data, origin_.type, origin_.id)[axis];
    case Source::kBodyOrientation:
      return data.xquat[4 * id + axis];
    case Source::kBodyUp:
      return data.xmat[9 * id + 3 * axis + 2];
    case Source::kSensor:
      return data.sensordata[model.sensor_adr[id] + axis];
    default:
      std::array<mjtNum, 6> twist{};  // Angular, then linear, along the world's axes.
      mj_objectVelocity(&model, &data, source_ == Source::kSiteVelocity ? mjOBJ_SITE : mjOBJ_XBODY,
                        id, twist.data(), 0);
      return twist.at(axis + (source_ == Source::kBodyAngularVelocity ? 0 : 3));
  }
}

void Signal::read(const mjModel& model, const mjData& data, Values action, bool healthy,
                  std::vector<double>& values) const {
  if (is_health()) values.push_back(healthy ? 1 : 0);
  for (const int id : ids_) {
    const int count = axes_.empty() ? width(model, id) : static_cast<int>(axes_.size());
    for (int i = 0; i < count; ++i) {
      values.push_back(element(model, data, action, id, axes_.empty() ? i : axes_[i]));
    }
  }
}

}  // namespace keel

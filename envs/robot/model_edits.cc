#include <keel/envs/robot/model_edits.h>

#include <algorithm>

#include <keel/core/text.h>

namespace keel {
namespace {

std::vector<mjsElement*> children_of(const mjsBody* body, mjtObj type, bool recurse) {
  std::vector<mjsElement*> elements;
  for (mjsElement* each = mjs_firstChild(body, type, recurse); each != nullptr;
       each = mjs_nextChild(body, each, recurse))
    elements.push_back(each);
  return elements;
}

std::vector<std::string> names_of(const std::vector<mjsElement*>& elements) {
  std::vector<std::string> names(elements.size());
  std::ranges::transform(elements, names.begin(),
                         [](mjsElement* each) { return mjs_getString(mjs_getName(each)); });
  return names;
}

// Makes room in a keyframe's `qpos` or `qvel`, unless it leaves those at their defaults.
void insert_numbers(mjDoubleVec* numbers, int place, const std::vector<double>& inserted) {
  int size = 0;
  const double* const first = mjs_getDouble(numbers, &size);
  if (size <= place) return;
  std::vector<double> all(first, first + size);
  all.insert(all.begin() + place, inserted.begin(), inserted.end());
  mjs_setDouble(numbers, all.data(), static_cast<int>(all.size()));
}

bool mentions(const Setting& setting, const std::string& word) {
  return lowercase(setting.text) == word ||
         std::ranges::any_of(setting.children,
                             [&](const Setting& it) { return mentions(it, word); });
}

void add_free_joint(const OptionReader& reader, mjSpec& spec, const std::string& name) {
  const std::vector<mjsElement*> tops =
      children_of(mjs_findBody(&spec, "world"), mjOBJ_BODY, false);
  const std::vector<std::string> names = names_of(tops);
  const auto index = std::ranges::find(names, name) - names.begin();
  if (index == std::ssize(names))
    reader.refuse("free_joint", 0, no_such("top-level body", name, names));
  mjsBody* const body = mjs_asBody(tops[index]);
  if (!children_of(body, mjOBJ_JOINT, false).empty())
    reader.refuse("free_joint", "that body already has a joint; remove this key");
  int positions = 0;
  int velocities = 0;
  for (mjsElement* const earlier : std::span(tops).first(index)) {
    for (mjsElement* const joint : children_of(mjs_asBody(earlier), mjOBJ_JOINT, true)) {
      positions += position_width(mjs_asJoint(joint)->type);
      velocities += velocity_width(mjs_asJoint(joint)->type);
    }
  }
  const bool name_is_taken =
      std::ranges::count(names_of(elements_of(spec, mjOBJ_JOINT)), "root") > 0;
  mjs_setName(mjs_addFreeJoint(body)->element, name_is_taken ? "" : "root");
  std::vector<double> pose(body->pos, body->pos + 3);
  pose.insert(pose.end(), body->quat, body->quat + 4);
  mjs_resolveOrientation(&pose[3], spec.compiler.degree, spec.compiler.eulerseq, &body->alt);
  for (mjsElement* const key : elements_of(spec, mjOBJ_KEY)) {
    insert_numbers(mjs_asKey(key)->qpos, positions, pose);
    insert_numbers(mjs_asKey(key)->qvel, velocities, std::vector<double>(6));
  }
}

// MuJoCo 3.12 has no defaults for textures.
mjsTexture* add_texture(auto& spec) {
  if constexpr (requires { mjs_addTexture(&spec); }) {
    return mjs_addTexture(&spec);
  } else {
    return mjs_addTexture(&spec, nullptr);
  }
}

// A priority lets an event lower the floor's friction. But the floor would then decide all else
// about a contact too, which changes nothing only if every solid geom has MuJoCo's defaults.
bool floor_can_have_priority(const OptionReader& reader, mjSpec& spec, const mjsGeom& plain) {
  const auto names_its_friction = [](const Setting& event) {
    return mentions(event, "geom_friction") && mentions(event, "floor");
  };
  const auto is_plain = [&](mjsElement* element) {
    const mjsGeom& geom = *mjs_asGeom(element);
    return (geom.contype | geom.conaffinity) == 0 ||
           (geom.condim == plain.condim && geom.priority <= 0 &&
            std::ranges::equal(geom.solref, plain.solref) &&
            std::ranges::equal(geom.solimp, plain.solimp));
  };
  const Setting* const events = reader.given("events");
  return events != nullptr && std::ranges::any_of(events->children, names_its_friction) &&
         std::ranges::all_of(elements_of(spec, mjOBJ_GEOM), is_plain);
}

// Some versions of MuJoCo lack some of these.
void copy_surface(const auto& from, auto& to) {
  if constexpr (requires { to.surfacevel; }) std::ranges::copy(from.surfacevel, to.surfacevel);
  if constexpr (requires { to.adhesion; }) to.adhesion = from.adhesion;
  if constexpr (requires { to.solmix; }) to.solmix = from.solmix;
}

// A new element starts from the model's defaults, which are meant for other parts.
void add_floor(const OptionReader& reader, mjSpec& spec, Revision revision) {
  if (mjs_findElement(&spec, mjOBJ_GEOM, "floor") != nullptr)
    reader.refuse("floor", "the model already has one; remove this key");
  mjsBody* const world = mjs_findBody(&spec, "world");
  mjsTexture& texture = *add_texture(spec);
  mjs_setName(texture.element, "keel floor");
  texture.type = mjTEXTURE_2D;
  texture.builtin = mjBUILTIN_CHECKER;
  texture.width = texture.height = 64;
  mjsMaterial& material = *mjs_addMaterial(&spec, nullptr);
  mjs_setName(material.element, "keel floor");
  mjs_setInStringVec(material.textures, mjTEXROLE_RGB, "keel floor");
  material.texuniform = 1;
  mjsGeom& floor = *mjs_addGeom(world, nullptr);
  mjsGeom plain;
  mjs_defaultGeom(&plain);
  mjs_setName(floor.element, "floor");
  mjs_setString(floor.material, "keel floor");
  mjs_setString(floor.meshname, "");
  floor.type = mjGEOM_PLANE;
  floor.fromto[0] = plain.fromto[0];
  floor.alt = plain.alt;
  floor.margin = floor.gap = 0;
  std::ranges::copy(plain.quat, floor.quat);
  std::ranges::copy(plain.friction, floor.friction);
  std::ranges::copy(plain.solref, floor.solref);
  std::ranges::copy(plain.solimp, floor.solimp);
  std::ranges::copy(plain.rgba, floor.rgba);
  std::ranges::copy(plain.pos, floor.pos);
  std::ranges::copy(std::array{0, 0, 1}, floor.size);
  floor.condim = 3;
  floor.group = 0;
  floor.contype = floor.conaffinity = std::numeric_limits<int>::max();
  floor.priority = plain.priority;
  if (revision != Revision::kFirst) copy_surface(plain, floor);
  if (revision == Revision::kFirst || floor_can_have_priority(reader, spec, plain))
    floor.priority = 1;
  mjs_addLight(world, nullptr)->type = mjLIGHT_DIRECTIONAL;
}

struct ActuatorEntry {
  enum class Type : uint8_t { kPosition, kVelocity, kMotor };

  explicit ActuatorEntry(OptionReader& reader) {
    reader.add("type", type, "What its control sets", {"position", "velocity", "motor"});
    const char* const gain = type == Type::kPosition ? "kp" : "kv";
    if (type != Type::kMotor && !reader.has(gain)) reader.refuse(gain, "a servo needs this gain");
    if (type == Type::kPosition) reader.add("kp", kp, "Stiffness", above(0));
    if (type != Type::kMotor) reader.add("kv", kv, "Damping", at_least(0));
    if (reader.has("max_force"))
      reader.add("max_force", max_force, "Its force or torque limit", above(0));
  }

  void add_to(mjSpec& spec, const mjsJoint& joint, const std::string& name) const {
    mjsActuator& actuator = *mjs_addActuator(&spec, nullptr);
    mjs_setName(actuator.element, name.c_str());
    mjs_setString(actuator.target, name.c_str());
    actuator.trntype = mjTRN_JOINT;
    actuator.dyntype = mjDYN_NONE;
    actuator.gear[0] = 1;
    actuator.actdim = -1;
    actuator.actlimited = mjLIMITED_FALSE;
    actuator.inheritrange = actuator.delay = actuator.armature = 0;
    actuator.nsample = actuator.group = actuator.ctrlspec = 0;
    std::ranges::fill(actuator.actrange, 0);
    std::ranges::fill(actuator.damping, 0);
    std::ranges::fill(actuator.biasprm, 0);
    actuator.ctrllimited = actuator.forcelimited = mjLIMITED_AUTO;
    std::ranges::fill(actuator.ctrlrange, 0);
    // The joint's own limit would hold too, but `actuator_force` is from before that.
    std::copy_n(max_force > 0 ? std::array{-max_force, max_force}.data() : joint.actfrcrange, 2,
                actuator.forcerange);
    if (type == Type::kMotor) {
      mjs_setToMotor(&actuator);
      std::ranges::copy(actuator.forcerange, actuator.ctrlrange);
    } else if (type == Type::kVelocity) {
      mjs_setToVelocity(&actuator, kv);
    } else {
      const bool is_limited = joint.limited != mjLIMITED_FALSE && joint.range[0] < joint.range[1];
      double damping = kv;
      mjs_setToPosition(&actuator, kp, &damping, nullptr, nullptr, is_limited ? 1 : 0);
    }
    if (actuator.forcerange[0] < actuator.forcerange[1]) actuator.forcelimited = mjLIMITED_TRUE;
    if (actuator.ctrlrange[0] < actuator.ctrlrange[1] || actuator.inheritrange > 0)
      actuator.ctrllimited = mjLIMITED_TRUE;
    // Euler's method takes a servo's damping explicitly, which is unstable on light links.
    if (kv > 0 && spec.option.integrator == mjINT_EULER)
      spec.option.integrator = mjINT_IMPLICITFAST;
  }

  Type type = Type::kPosition;
  double kp = 0;
  double kv = 0;
  double max_force = 0;
};

int add_actuators(OptionReader& reader, mjSpec& spec) {
  std::vector<mjsElement*> joints = elements_of(spec, mjOBJ_JOINT);
  std::erase_if(joints,
                [](mjsElement* joint) { return position_width(mjs_asJoint(joint)->type) > 1; });
  const std::vector<std::string> names = names_of(joints);
  std::vector<std::string> patterns = {"*"};
  reader.add("of", patterns, "Hinge or slide joints");
  const ActuatorEntry entry(reader);
  int count = 0;
  bool has_warned = false;
  for (size_t i = 0; i < patterns.size(); ++i) {
    const std::vector<int> found = matching(names, patterns[i]);
    if (found.empty()) reader.refuse("of", i, no_such("hinge or slide joint", patterns[i], names));
    for (const int joint : found) {
      if (names[joint].empty())
        reader.refuse("of", i, "a joint needs a name to get an actuator; name it in the model");
      if (mjs_findElement(&spec, mjOBJ_ACTUATOR, names[joint].c_str()) != nullptr)
        reader.refuse("of", i, concat(names[joint], " already has an actuator"));
      const auto drives_it = [&](mjsElement* other) {
        return mjs_getString(mjs_asActuator(other)->target) == names[joint];
      };
      if (!has_warned && std::ranges::any_of(elements_of(spec, mjOBJ_ACTUATOR), drives_it)) {
        reader.warn("of", concat("the model already drives ", names[joint],
                                 ", so it now has two actuators; remove this entry"));
        has_warned = true;
      }
      entry.add_to(spec, *mjs_asJoint(joints[joint]), names[joint]);
      ++count;
    }
  }
  return count;
}

// The bodies that are welded to `body`, and the first moving ones below those.
void split_at_joints(mjsElement* body, std::vector<mjsElement*>& welded,
                     std::vector<mjsElement*>& moving) {
  welded.push_back(body);
  for (mjsElement* const child : children_of(mjs_asBody(body), mjOBJ_BODY, false)) {
    if (children_of(mjs_asBody(child), mjOBJ_JOINT, false).empty()) {
      split_at_joints(child, welded, moving);
    } else {
      moving.push_back(child);
    }
  }
}

// MuJoCo keeps neighbouring links from colliding, except where one is fixed to the world. An MJCF
// file can exclude that pair itself, and a URDF cannot.
void exclude_fixed_neighbours(mjSpec& spec) {
  for (mjsElement* const top : children_of(mjs_findBody(&spec, "world"), mjOBJ_BODY, false)) {
    if (!children_of(mjs_asBody(top), mjOBJ_JOINT, false).empty()) continue;
    std::vector<mjsElement*> base;
    std::vector<mjsElement*> links;
    split_at_joints(top, base, links);
    std::vector<mjsElement*> neighbours;
    std::vector<mjsElement*> further;
    for (mjsElement* const link : links) split_at_joints(link, neighbours, further);
    for (const std::string& first : names_of(base)) {
      for (const std::string& second : names_of(neighbours)) {
        const mjsExclude& pair = *mjs_addExclude(&spec);
        mjs_setString(pair.bodyname1, first.c_str());
        mjs_setString(pair.bodyname2, second.c_str());
      }
    }
  }
}

}  // namespace

void ModelEdits::read(OptionReader& reader, mjSpec* spec, bool is_urdf) {
  if (double timestep = 0; reader.has("timestep")) {
    reader.as(Role::kInterface)
        .add("timestep", timestep, "Seconds for each physics step", above(0, 1));
    if (spec != nullptr) spec->option.timestep = timestep;
  }
  reader.add("free_joint", free_body, "A top-level body to set free, with a joint named root");
  reader.add("floor", floor, "Add a ground plane, named floor");
  if (spec != nullptr && !free_body.empty()) add_free_joint(reader, *spec, free_body);
  if (spec != nullptr && floor) add_floor(reader, *spec, revision);
  reader.list("actuators", "Actuators to add to joints", [&](OptionReader& entry) {
    if (spec == nullptr) reader.refuse("model", "name an MJCF or URDF file");
    actuators += add_actuators(entry, *spec);
    spec->compiler.fusestatic = 0;  // A URDF's fixed links, such as feet, would lose their names.
  });
  if (spec == nullptr) return;
  // MuJoCo's shortcut for simple bodies holds only while the centre of mass is at the origin.
  if (reader.given("events") != nullptr && mentions(*reader.given("events"), "body_com")) {
    for (mjsElement* const body : elements_of(*spec, mjOBJ_BODY)) mjs_asBody(body)->simple = 0;
  }
  if (is_urdf && revision != Revision::kFirst) {
    spec->compiler.fusestatic = 0;
    exclude_fixed_neighbours(*spec);
  }
  for (mjsElement* const key : elements_of(*spec, mjOBJ_KEY)) {
    int size = 0;
    mjs_getDouble(mjs_asKey(key)->ctrl, &size);
    if (size == 0) keys_without_controls.push_back(names_of({key}).front());
  }
  source.reset(mj_copySpec(spec), mj_deleteSpec);
}

}  // namespace keel

#include <algorithm>

#include <keel/envs/robot/reading.h>

namespace keel {
namespace {

using Numbers = std::array<mjtNum, 6>;

const mjtNum* position_of(const mjData& data, Reading::Place place) {
  return (place.type == mjOBJ_SITE ? data.site_xpos : data.xpos) + 3 * place.id;
}

const mjtNum* rotation_of(const mjData& data, Reading::Place place) {
  return (place.type == mjOBJ_SITE ? data.site_xmat : data.xmat) + 9 * place.id;
}

// Whether `geoms` touch anything, or the net force on them along the world's axes.
Numbers contact_of(const Reading& reading, const std::vector<int>& geoms, const mjModel& model,
                   const mjData& data) {
  const auto holds = [](const std::vector<int>& ids, int id) {
    return std::ranges::find(ids, id) != ids.end();
  };
  Numbers net{};
  for (int i = 0; i < data.ncon; ++i) {
    const mjContact& contact = data.contact[i];
    for (const int side : {0, 1}) {
      if (contact.exclude != 0 || !holds(geoms, contact.geom[side])) continue;
      if (!reading.others.empty() && !holds(reading.others, contact.geom[1 - side])) continue;
      if (reading.source == Reading::Source::kContact) return {1};
      Numbers local{};
      Numbers on_second{};
      mj_contactForce(&model, &data, i, local.data());
      mju_mulMatTVec3(on_second.data(), contact.frame, local.data());
      mju_addToScl3(net.data(), on_second.data(), side == 1 ? 1 : -1);
    }
  }
  return net;
}

// The readings that MuJoCo does not hold as they are.
Numbers compute(const Reading& reading, const std::vector<int>& group, const mjModel& model,
                const mjData& data) {
  using enum Reading::Source;
  const int id = group[0];
  const Reading::Place place{reading.object_type(), id};
  Numbers out{};
  switch (reading.source) {
    case kActuatorPower:
      return {mju_dot(data.actuator_force + model.actuator_outadr[id],
                      data.actuator_velocity + model.actuator_outadr[id],
                      model.actuator_outnum[id])};
    case kJointLimitDistance:
      return {std::min(data.qpos[model.jnt_qposadr[id]] - model.jnt_range[2 * id],
                       model.jnt_range[2 * id + 1] - data.qpos[model.jnt_qposadr[id]])};
    case kBodyPosition:
    case kSitePosition:
      mju_sub3(out.data(), position_of(data, place), position_of(data, reading.origin));
      return out;
    case kBodyOrientation:
      mju_copy4(out.data(), data.xquat + 4 * id);
      return out;
    case kBodyUp:
      return {data.xmat[9 * id + 2], data.xmat[9 * id + 5], data.xmat[9 * id + 8]};
    case kBodyHeight:
    case kSiteHeight:
      return {reading.ground.height(model, data, position_of(data, place))};
    case kContact:
    case kContactForce:
      return contact_of(reading, group, model, data);
    default:  // It gives the angular velocity, and then the linear.
      mj_objectVelocity(&model, &data, place.type == mjOBJ_SITE ? mjOBJ_SITE : mjOBJ_XBODY, id,
                        out.data(), 0);
      return reading.source == kBodyAngularVelocity ? out : Numbers{out[3], out[4], out[5]};
  }
}

Numbers in_frame(const Reading& reading, const Numbers& world, const mjModel& model,
                 const mjData& data) {
  const Reading::Place frame = reading.frame;
  if (frame.is_world()) return world;
  Numbers local{};
  if (reading.source != Reading::Source::kBodyOrientation) {
    mju_mulMatTVec3(local.data(), rotation_of(data, frame), world.data());
    return local;
  }
  Numbers inverse{};
  if (frame.type == mjOBJ_BODY) mju_copy4(inverse.data(), data.xquat + 4 * frame.id);
  if (frame.type == mjOBJ_SITE)
    mju_mulQuat(inverse.data(), data.xquat + 4 * model.site_bodyid[frame.id],
                model.site_quat + 4 * frame.id);
  mju_negQuat(inverse.data(), inverse.data());
  mju_mulQuat(local.data(), inverse.data(), world.data());
  return local;
}

// Where MuJoCo holds the numbers of one object, or null.
const mjtNum* held(Reading::Source source, int id, const mjModel& model, const mjData& data,
                   Values action, Values target) {
  using enum Reading::Source;
  if (source == kAction) return action.data() + model.actuator_ctrladr[id];
  if (source == kTarget) return target.data() + model.actuator_ctrladr[id];
  if (source == kJointTorque) return data.qfrc_actuator + model.jnt_dofadr[id];
  if (source == kActuatorForce) return data.actuator_force + model.actuator_outadr[id];
  if (source == kJointPosition) return data.qpos + model.jnt_qposadr[id];
  if (source == kJointVelocity) return data.qvel + model.jnt_dofadr[id];
  if (source == kJointAcceleration) return data.qacc + model.jnt_dofadr[id];
  return source == kSensor ? data.sensordata + model.sensor_adr[id] : nullptr;
}

}  // namespace

void Reading::read(const mjModel& model, const mjData& data, Values action, Values target,
                   std::span<double> values) const {
  auto out = values.begin();
  for (const std::vector<int>& group : groups) {
    const mjtNum* numbers = held(source, group[0], model, data, action, target);
    const Numbers computed = numbers != nullptr
                                 ? Numbers()
                                 : in_frame(*this, compute(*this, group, model, data), model, data);
    if (numbers == nullptr) numbers = computed.data();
    if (axes.empty()) out = std::copy_n(numbers, width(model, group[0]), out);
    for (const int axis : axes) *out++ = numbers[axis];
  }
  for (size_t i = 0; i < offsets.size(); ++i) values[i] -= offsets[i];
}

}  // namespace keel

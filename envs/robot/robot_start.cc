#include <keel/envs/robot/robot_start.h>

#include <algorithm>
#include <cmath>

namespace keel {
namespace {

// Limits are soft, and Gymnasium's own tasks start up to this share of a range past them.
constexpr double kSlack = 0.005;

// The shifts within ±`noise` that a degree of freedom may take.
std::pair<double, double> room_for(const mjModel& model, const mjData& data, int dof,
                                   double noise) {
  const int64_t joint = model.dof_jntid[dof];
  const bool is_scalar =
      model.jnt_type[joint] == mjJNT_HINGE || model.jnt_type[joint] == mjJNT_SLIDE;
  if (!is_scalar || model.jnt_limited[joint] == 0) return {-noise, noise};
  const double below = model.jnt_range[2 * joint] - data.qpos[model.jnt_qposadr[joint]];
  const double above = model.jnt_range[2 * joint + 1] - data.qpos[model.jnt_qposadr[joint]];
  const double slack = kSlack * (above - below);
  if (-noise >= below - slack && noise <= above + slack) return {-noise, noise};
  return {std::clamp(below, -noise, 0.0), std::clamp(above, 0.0, noise)};
}

// The furthest that a ball joint or a tendon is past its limit, as a share of its range.
double coupled_excess(const mjModel& model, mjData& data) {
  double excess = 0;
  for (int64_t joint = 0; joint < model.njnt; ++joint) {
    if (model.jnt_type[joint] != mjJNT_BALL || model.jnt_limited[joint] == 0) continue;
    const double angle =
        2 * std::acos(std::min(1.0, std::abs(data.qpos[model.jnt_qposadr[joint]])));
    excess = std::max(excess, angle / model.jnt_range[2 * joint + 1] - 1);
  }
  if (std::count(model.tendon_limited, model.tendon_limited + model.ntendon, 1) == 0) return excess;
  mj_kinematics(&model, &data);
  mj_comPos(&model, &data);
  mj_tendon(&model, &data);
  for (int64_t tendon = 0; tendon < model.ntendon; ++tendon) {
    if (model.tendon_limited[tendon] == 0) continue;
    const double low = model.tendon_range[2 * tendon];
    const double high = model.tendon_range[2 * tendon + 1];
    const double share = (data.ten_length[tendon] - low) / (high - low);
    excess = std::max({excess, -share, share - 1});
  }
  return excess;
}

// Noise in velocity coordinates keeps quaternions at unit length.
void add_position_noise(const mjModel& model, mjData& data, double noise, Random& random) {
  std::vector<double> shifts(model.nv);
  for (int dof = 0; dof < model.nv; ++dof) {
    const auto [low, high] = room_for(model, data, dof, noise);
    shifts[dof] = random.uniform(low, high);
  }
  const std::vector<double> pose(data.qpos, data.qpos + model.nq);
  const double allowed = coupled_excess(model, data) + kSlack;
  constexpr int kMostHalvings = 30;
  for (int halvings = 0; halvings < kMostHalvings; ++halvings) {
    mj_integratePos(&model, data.qpos, shifts.data(), std::ldexp(1, -halvings));
    if (coupled_excess(model, data) <= allowed) return;
    std::ranges::copy(pose, data.qpos);
  }
}

std::vector<double> repeated(const mjtNum* values, int count, int times) {
  std::vector<double> all;
  for (int i = 0; i < times; ++i) all.insert(all.end(), values, values + count);
  return all;
}

// Gives an activation that the keyframe leaves at 0 the value at which it would hold the pose.
void settle(const mjModel& model, mjData& data, int64_t actuator, int index) {
  const double gain = model.actuator_gainprm[actuator * mjNGAIN];
  if (model.actuator_dyntype[actuator] == mjDYN_INTEGRATOR &&
      model.actuator_biasprm[actuator * mjNBIAS + 1] == -gain) {
    data.act[index] = data.actuator_length[model.actuator_outadr[actuator]];  // It is the position
                                                                              // servo's target.
    return;
  }
  // Filters and slew limits follow the control, and stop changing once they equal it.
  if (data.act_dot[index] == 0 || model.actuator_ctrlnum[actuator] == 0) return;
  data.act[index] = data.ctrl[model.actuator_ctrladr[actuator]];
  mj_forward(&model, &data);
  if (data.act_dot[index] != 0) data.act[index] = 0;
  mj_forward(&model, &data);
}

}  // namespace

RobotStart::RobotStart(const mjModel& model, StartPose pose, const std::vector<Control>& controls,
                       Revision revision)
    : pose_(std::move(pose)), ground_(model, revision) {
  for (const Control& control : controls) rest_.push_back(control.rest);
  const Data data = make_data(model);
  this->pose(model, *data);
  std::ranges::copy(rest_, data->ctrl);
  mj_forward(&model, data.get());
  for (int id = 0; id < model.nactuator; ++id) {
    for (int i = 0; i < model.actuator_actnum[id]; ++i) {
      const int index = model.actuator_actadr[id] + i;
      if (data->act[index] == 0) settle(model, *data, id, index);
    }
  }
  activations_.assign(data->act, data->act + model.na);
  for (int joint = 0; revision != Revision::kFirst && joint < model.njnt; ++joint) {
    if (model.jnt_type[joint] != mjJNT_FREE || ground_.geoms().empty()) continue;
    const double z = data->qpos[model.jnt_qposadr[joint] + 2];
    depths_.emplace_back(
        joint, std::max(0.0, ground_.resting_height(model, *data, joint).value_or(z) - z));
  }
}

void RobotStart::lift(const mjModel& model, mjData& data) const {
  for (const auto& [joint, depth] : depths_) {
    if (!ground_.is_pressed(model, data, model.jnt_bodyid[joint])) continue;
    mjtNum& z = data.qpos[model.jnt_qposadr[joint] + 2];
    z = std::max(z, ground_.resting_height(model, data, joint).value_or(z) - depth);
  }
}

void RobotStart::pose(const mjModel& model, mjData& data) const {
  if (pose_.keyframe >= 0) mj_resetDataKeyframe(&model, &data, pose_.keyframe);
  std::ranges::copy(pose_.qpos, data.qpos);
  std::ranges::copy(pose_.ctrl, data.ctrl);
  std::ranges::copy(activations_, data.act);
  for (int id = 0; id < model.nactuator; ++id) {
    if (model.actuator_historyadr[id] < 0 || model.actuator_ctrlnum[id] == 0) continue;
    const auto past = repeated(&rest_[model.actuator_ctrladr[id]], model.actuator_ctrlnum[id],
                               model.actuator_history[int64_t{2} * id]);
    mj_initCtrlHistory(&model, &data, id, nullptr, past.data());
  }
}

void RobotStart::apply(const mjModel& model, mjData& data, Noise noise, Random& random) const {
  pose(model, data);
  add_position_noise(model, data, noise.position, random);
  for (int i = 0; i < model.nv; ++i)
    data.qvel[i] += random.uniform(-noise.velocity, noise.velocity);
}

// A reset leaves zeros in the history that a delayed sensor reads from.
void fill_sensor_history(const mjModel& model, mjData& data) {
  const auto has_history = [](int address) { return address >= 0; };
  if (std::none_of(model.sensor_historyadr, model.sensor_historyadr + model.nsensor, has_history))
    return;
  std::vector<int> no_history(2 * model.nsensor);
  std::vector<mjtNum> no_time(2 * model.nsensor);
  mjModel instant = model;  // It shares the arrays, but for these three.
  instant.sensor_history = no_history.data();
  instant.sensor_delay = instant.sensor_interval = no_time.data();
  mj_forward(&instant, &data);
  for (int id = 0; id < model.nsensor; ++id) {
    if (!has_history(model.sensor_historyadr[id])) continue;
    const int64_t pair = int64_t{2} * id;
    const auto values = repeated(data.sensordata + model.sensor_adr[id], model.sensor_dim[id],
                                 model.sensor_history[pair]);
    const double phase = model.sensor_interval[pair + 1];
    mj_initSensorHistory(&model, &data, id, nullptr, values.data(),
                         phase != 0 ? phase : -model.sensor_interval[pair]);
  }
}

}  // namespace keel

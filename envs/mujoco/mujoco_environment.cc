#include <keel/envs/mujoco/mujoco_environment.h>

#include <algorithm>
#include <utility>

#include <keel/core/errors.h>
#include <keel/core/text.h>
#include <keel/envs/mujoco/error_scope.h>

namespace keel {
namespace {

bool any_bad(Values values) { return std::ranges::any_of(values, mju_isBad); }

}  // namespace

double sum_of_squares(Values values) {
  double sum = 0;
  for (const double value : values) sum += value * value;
  return sum;
}

void append(std::vector<double>& observation, Values values, Interval range) {
  for (const double value : values) observation.push_back(std::clamp(value, range.low, range.high));
}

MujocoEnvironment::MujocoEnvironment(Model model, int frame_skip)
    : handler_(hold_mujoco_handler()), model_(std::move(model)), frame_skip_(frame_skip) {
  const MujocoErrorScope errors(nullptr);
  data_.reset(mj_makeData(model_.get()));
}

Spaces MujocoEnvironment::spaces() const {
  std::vector<double> observation;
  observe(observation);
  Spaces spaces{Box::symmetric(std::ssize(observation)), {}};
  for (int64_t i = 0; i < model_->nu; ++i) {
    // Gymnasium's bounds are float32, and actions are clipped to those.
    spaces.action.low.push_back(static_cast<float>(model_->actuator_ctrlrange[2 * i]));
    spaces.action.high.push_back(static_cast<float>(model_->actuator_ctrlrange[2 * i + 1]));
  }
  return spaces;
}

void MujocoEnvironment::reset(Random& random, std::span<double> observation) {
  const MujocoErrorScope errors(nullptr);
  mj_resetData(model_.get(), data_.get());
  randomize(random);
  mj_forward(model_.get(), data_.get());
  refresh(observation);
}

Step MujocoEnvironment::step(Values action, Random& /*random*/, std::span<double> observation) {
  const MujocoErrorScope errors(nullptr);
  control(action);
  if (!simulate()) return {.terminated = true, .diverged = true};
  after_physics();
  refresh(observation);
  return score(action);
}

void MujocoEnvironment::control(Values action) { std::ranges::copy(action, data_->ctrl); }

// On divergence MuJoCo resets the state and goes on with healthy-looking numbers, and one NaN
// control zeroes them all. Only its warning counters tell.
bool MujocoEnvironment::simulate() {
  const auto raised = [&](mjtWarning kind) {
    return std::exchange(data_->warning[kind].number, 0);
  };
  for (int frame = 0; frame < frame_skip_; ++frame) {
    mj_step(model_.get(), data_.get());
    if (raised(mjWARN_CONTACTFULL) + raised(mjWARN_CNSTRFULL) > 0) {
      throw Error(concat("MuJoCo ran out of memory for contacts and constraints; ", kArenaAdvice));
    }
    if (raised(mjWARN_BADQPOS) + raised(mjWARN_BADQVEL) + raised(mjWARN_BADQACC) +
            raised(mjWARN_BADCTRL) >
        0) {
      return false;
    }
  }
  return !any_bad(positions()) && !any_bad(velocities());
}

void MujocoEnvironment::refresh(std::span<double> observation) {
  tracked_before_.swap(tracked_);
  tracked_.clear();
  track(tracked_);
  observation_.clear();
  observe(observation_);
  std::ranges::copy(observation_, observation.begin());
}

void MujocoEnvironment::visit(const State& state) {
  std::vector<double> physics(mj_stateSize(model_.get(), mjSTATE_INTEGRATION));
  mj_getState(model_.get(), data_.get(), physics.data(), mjSTATE_INTEGRATION);
  state.add("physics", physics);
  if (state.loading()) mj_setState(model_.get(), data_.get(), physics.data(), mjSTATE_INTEGRATION);
  // These may be derived fields from the middle of the last step, which the state cannot rebuild.
  if (tracked_.empty()) track(tracked_);
  state.add("tracked", tracked_);
}

double MujocoEnvironment::rate(size_t index) const {
  return (tracked_[index] - tracked_before_[index]) / step_seconds();
}

void MujocoEnvironment::perturb(Random& random, double scale, Noise velocity_noise) {
  for (int i = 0; i < model_->nq; ++i) data_->qpos[i] += random.uniform(-scale, scale);
  for (int i = 0; i < model_->nv; ++i) {
    data_->qvel[i] +=
        velocity_noise == Noise::kNormal ? scale * random.normal() : random.uniform(-scale, scale);
  }
}

Values MujocoEnvironment::body_position(const char* name) const {
  return {data_->xpos + int64_t{3} * mj_name2id(model_.get(), mjOBJ_BODY, name), 3};
}

}  // namespace keel

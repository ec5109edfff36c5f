#include <keel/envs/mujoco/mujoco_environment.h>

#include <algorithm>
#include <utility>

#include <keel/core/errors.h>
#include <keel/core/text.h>
#include <keel/core/warnings.h>
#include <keel/envs/mujoco/error_scope.h>
#include <keel/envs/mujoco/model_files.h>
#include <keel/envs/mujoco/values.h>

namespace keel {
namespace {

bool any_bad(Values values) { return std::ranges::any_of(values, mju_isBad); }

}  // namespace

MujocoModel load_mujoco_model(const std::filesystem::path& file) {
  const ModelFiles files(file);
  for (const std::string& warning : files.warnings) warn(concat(file.string(), ": ", warning));
  return files.model;
}

MujocoModel parse_mujoco_model(const std::string& mjcf) {
  constexpr const char* kName = "model.xml";
  mjVFS files;
  mj_defaultVFS(&files);
  const std::unique_ptr<mjVFS, decltype(&mj_deleteVFS)> owner(&files, mj_deleteVFS);
  mj_addBufferVFS(&files, kName, mjcf.data(), static_cast<int>(mjcf.size()));
  std::vector<std::string> warnings;
  MujocoModel model = compile_file(kName, files, warnings);
  for (const std::string& warning : warnings) warn(concat("the model: ", warning));
  return model;
}

void MujocoEnvironment::append(std::vector<double>& observation, Values values, Interval range) {
  for (const double value : values) observation.push_back(std::clamp(value, range.low, range.high));
}

MujocoEnvironment::MujocoEnvironment(Model model, int frame_skip)
    : handler_(hold_mujoco_handler()), model_(std::move(model)), frame_skip_(frame_skip) {
  if (!model_ || frame_skip < 1)
    throw InputError("a MuJoCo task needs a model, and a frame_skip of 1 or more");
  const MujocoErrorScope errors(nullptr);
  data_.reset(mj_makeData(model_.get()));
}

Spaces MujocoEnvironment::spaces() const {
  std::vector<double> observation;
  observe(observation);
  Spaces spaces{Box::symmetric(std::ssize(observation)), {}};
  for (int64_t i = 0; i < model_->nu; ++i) {
    // Gymnasium's bounds are float32, and actions are clipped to those.
    const bool limited = model_->actuator_ctrllimited[i] != 0;
    spaces.action.low.push_back(limited ? static_cast<float>(model_->actuator_ctrlrange[2 * i])
                                        : -kInfinity);
    spaces.action.high.push_back(limited ? static_cast<float>(model_->actuator_ctrlrange[2 * i + 1])
                                         : kInfinity);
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
    advance(frame);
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
  if (observation_.size() != observation.size()) {
    throw Error(concat("observe gave ", observation_.size(), " values, but the observation has ",
                       observation.size()));
  }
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
  if (index >= tracked_before_.size())
    throw Error(concat("rate(", index, ") needs `track` to list that quantity"));
  return (tracked_.at(index) - tracked_before_[index]) / step_seconds();
}

void MujocoEnvironment::perturb(Random& random, double scale, Noise velocity_noise) {
  for (int i = 0; i < model_->nq; ++i) data_->qpos[i] += random.uniform(-scale, scale);
  for (int i = 0; i < model_->nv; ++i) {
    data_->qvel[i] +=
        velocity_noise == Noise::kNormal ? scale * random.normal() : random.uniform(-scale, scale);
  }
}

Values MujocoEnvironment::body_position(const char* name) const {
  const int64_t body = mj_name2id(model_.get(), mjOBJ_BODY, name);
  if (body < 0) throw InputError(concat("the model has no body named ", name));
  return {data_->xpos + 3 * body, 3};
}

}  // namespace keel

#include <keel/envs/robot/robot.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include <keel/envs/robot/description.h>
#include <keel/envs/tasks.h>

namespace keel {
namespace {

// `mj_step2` integrates with Euler's method in the place of the others.
bool can_split_step(const mjModel& model) {
  const int integrator = model.opt.integrator;
  return integrator == mjINT_EULER || integrator == mjINT_IMPLICIT ||
         integrator == mjINT_IMPLICITFAST;
}

}  // namespace

Robot::Robot(const std::shared_ptr<const RobotOptions>& options)
    : Robot(options, Randomizer(options->events, options->model)) {}

Robot::Robot(std::shared_ptr<const RobotOptions> options, Randomizer randomizer)
    : MujocoEnvironment(randomizer.model(), options->frame_skip),
      options_(std::move(options)),
      randomizer_(std::move(randomizer)),
      delay_line_(options_->controls, model().opt.timestep, frame_skip()),
      watch_(*options_),
      policy_view_(options_->observations, Observation::Audience::kPolicy),
      critic_view_(options_->observations, Observation::Audience::kCritic),
      memory_(options_->signals.program.initial_memory()),
      command_times_(options_->commands.size()) {
  for (const auto* const list : {&options_->rewards, &options_->costs, &options_->info}) {
    for (const Term& term : *list) terms_.push_back(&term);
  }
  measures_.resize(terms_.size());
  term_values_.resize(terms_.size());
  const auto is_noisy = [](const Observation& entry) { return entry.is_noisy(); };
  draws_ = !options_->commands.empty() || !options_->events.empty() ||
           std::ranges::any_of(options_->observations, is_noisy);
}

Spaces Robot::spaces() const {
  Spaces spaces{Box::symmetric(std::ssize(policy_view_.values())), {}};
  for (const Control& control : options_->controls) {
    spaces.action.low.push_back(-control.clip);
    spaces.action.high.push_back(control.clip);
  }
  for (const Term& term : options_->rewards) {
    if (!term.quantity.name.empty()) spaces.channels.info.push_back("reward/" + term.quantity.name);
  }
  for (const Term& term : options_->costs) spaces.channels.costs.push_back(term.quantity.name);
  for (const Term& term : options_->info) spaces.channels.info.push_back(term.quantity.name);
  spaces.channels.critic_observation_size = std::ssize(critic_view_.values());
  spaces.has_unit_actions = true;
  add_names(*this, spaces);
  return spaces;
}

void Robot::report_channels(ChannelValues& values) const {
  for (size_t i = 0; i < terms_.size(); ++i) {
    const bool is_cost = i >= options_->rewards.size() && i < terms_.size() - options_->info.size();
    if (!terms_[i]->quantity.name.empty())
      (is_cost ? values.costs : values.info).push_back(term_values_[i]);
  }
  values.critic_observation = critic_view_.values();
}

void Robot::set_progress(double share) {
  memory_[options_->signals.progress.offset] = progress_ = share;
}

void Robot::randomize(Random& random) {
  if (draws_) random_ = Random(random.bits(), "robot");
  randomizer_.reset(progress_, random_, data());
  options_->start.apply(model(), data(), options_->noise, random);
  randomizer_.start(data());
  options_->start.lift(model(), data());
  fill_sensor_history(model(), data());
  delay_line_.reset(random);
  diverged_ = false;
  memory_ = options_->signals.program.initial_memory();
  set_progress(progress_);
  std::ranges::copy(delay_line_.targets(), options_->signals.target.in(memory_).begin());
  is_current_ = false;
  std::ranges::fill(command_times_, 0);
  draw_commands();
  compute_signals();
  end_step(/*first=*/true);
}

void Robot::control(Values action) {
  const Signals& signals = options_->signals;
  watch_.begin();
  std::ranges::copy(action, signals.action.in(memory_).begin());
  delay_line_.push(action);
  std::ranges::copy(delay_line_.targets(), signals.target.in(memory_).begin());
  if (randomizer_.step(now(), progress_, random_, data())) is_current_ = false;
  memory_[signals.time.offset] = now() + step_seconds();
}

// The readings needed the first half of a step, which does not depend on the controls.
void Robot::advance(int frame) {
  delay_line_.apply(frame, data().ctrl);
  if (watch_.is_needed()) return watch_step();
  (std::exchange(is_current_, false) ? mj_step2 : mj_step)(&model(), &data());
}

// A step leaves its forces in the data, unless the integrator has taken several stages.
void Robot::watch_step() {
  const bool splits = can_split_step(model());
  if (!splits && watch_.reads_forces()) {
    mj_forward(&model(), &data());
    watch_.read_forces(model(), data(), memory_);
  }
  (std::exchange(is_current_, false) ? mj_step2 : mj_step)(&model(), &data());
  if (splits) watch_.read_forces(model(), data(), memory_);
  if (watch_.reads_bodies()) mj_step1(&model(), &data());
  is_current_ = splits && watch_.reads_bodies();
  if (const Quantity* const faulty = watch_.end_step(model(), data(), memory_))
    reject(*faulty, NAN);
}

void Robot::after_physics() {
  compute_signals();
  const Signals& signals = options_->signals;
  if (!watch_.stayed_healthy()) memory_[signals.healthy.offset] = 0;
  for (const Termination& rule : options_->terminations) {
    for (const double value : watch_.is_needed() ? Values() : value_of(rule.quantity.slot)) {
      if (std::isnan(value)) reject(rule.quantity, value);
      if (!rule.is_healthy(value)) memory_[signals.healthy.offset] = 0;
    }
  }
  if (memory_[signals.healthy.offset] == 0) signals.program.run(memory_);
  // An action is scored on the command that the policy saw, and then it sees the new one.
  for (size_t i = 0; i < terms_.size(); ++i) measures_[i] = terms_[i]->measure(memory_);
  if (draw_commands()) signals.program.run(memory_);
  end_step(/*first=*/false);
}

void Robot::compute_signals() {
  const Signals& signals = options_->signals;
  if (signals.stage == mjSTAGE_ACC && is_current_) {
    mj_forwardSkip(&model(), &data(), mjSTAGE_VEL, /*skipsensor=*/0);
  } else if (signals.stage != mjSTAGE_NONE && !is_current_) {
    is_current_ = can_split_step(model());
    (is_current_ && signals.stage != mjSTAGE_ACC ? mj_step1 : mj_forward)(&model(), &data());
  }
  memory_[signals.time.offset] = now();
  signals.read(model(), data(), memory_);
  signals.program.run(memory_);
}

bool Robot::draw_commands() {
  bool any = !held_command_.empty();
  for (size_t i = 0; i < command_times_.size(); ++i) {
    if (!is_due(command_times_[i], now())) continue;
    options_->commands[i].draw(progress_, random_, memory_);
    command_times_[i] = next_draw(options_->commands[i].every, now(), random_);
    any = true;
  }
  if (!held_command_.empty()) hold_command(held_command_);
  return any;
}

void Robot::hold_command(std::vector<double> values) {
  held_command_ = std::move(values);
  std::ranges::copy(held_command_, options_->commands.at(0).slot.in(memory_).begin());
}

void Robot::end_step(bool first) {
  for (const Observation& entry : options_->observations) {
    for (const double value : value_of(entry.quantity.slot)) {
      if (!std::isfinite(std::clamp(value, entry.clip.low, entry.clip.high)))
        reject(entry.quantity, value);
    }
  }
  policy_view_.update(memory_, first, random_);
  critic_view_.update(memory_, first, random_);
  watch_.settle(memory_);
  options_->signals.program.remember(memory_);
}

void Robot::track(std::vector<double>& quantities) const {
  for (const Term* term : terms_) {
    if (term->form == Term::Form::kRate) quantities.push_back(term->measure(memory_));
  }
}

Step Robot::score(Values /*action*/) const {
  double reward = 0;
  size_t tracked = 0;
  for (size_t i = 0; i < terms_.size(); ++i) {
    const Term& term = *terms_[i];
    double value = measures_[i];
    // The jump that a new command makes is not the action's doing.
    if (term.form == Term::Form::kRate)
      value = rate(tracked++) + (value - term.measure(memory_)) / step_seconds();
    const size_t cost = i - options_->rewards.size();
    const bool is_watched =
        watch_.is_needed() && i >= options_->rewards.size() && cost < options_->costs.size();
    term_values_[i] = is_watched ? watch_.peak(cost) : term.weight * value;
    if (!std::isfinite(term_values_[i])) reject(term.quantity, term_values_[i]);
    if (i < options_->rewards.size()) reward += term_values_[i];
  }
  if (diverged_) return {.terminated = true, .diverged = true};
  reward = std::max(reward, options_->reward_floor.value_or(-kInfinity));
  const bool terminated = memory_[options_->signals.healthy.offset] == 0;
  return {.reward = terminated ? reward + options_->termination_reward : reward,
          .terminated = terminated};
}

void Robot::reject(const Quantity& quantity, double value) const {
  diverged_ |= !options_->signals.readings_are_finite(memory_);
  if (!diverged_) options_->signals.blame(quantity, value, memory_);
}

// MuJoCo's clock gathers rounding errors, and a keyframe may start it anywhere.
double Robot::now() const {
  return std::round((data().time - options_->start.time(model())) / step_seconds()) *
         step_seconds();
}

void Robot::visit(const State& state) {
  randomizer_.visit(state.scope("events"), data());
  MujocoEnvironment::visit(state);
  if (state.loading()) is_current_ = diverged_ = false;
  if (draws_) random_.visit(state);
  watch_.visit(state);
  delay_line_.visit(state.scope("delay"));
  policy_view_.visit(state.scope("policy"));
  critic_view_.visit(state.scope("critic"));
  if (!command_times_.empty()) state.add("command_times", command_times_);

  std::vector<Slot> slots = options_->signals.program.remembered();
  for (const Command& command : options_->commands) slots.push_back(command.slot);
  std::vector<double> numbers;
  for (const Slot slot : slots) append(numbers, value_of(slot));
  if (!numbers.empty()) state.add("signals", numbers);
  auto next = numbers.begin();
  for (const Slot slot : slots)
    next = std::ranges::copy_n(next, std::ssize(value_of(slot)), slot.in(memory_).begin()).in;
}

EnvironmentMaker read_robot(OptionReader& reader) {
  const auto options = std::make_shared<RobotOptions>();
  options->declare(reader);
  return [options]() -> std::unique_ptr<Environment> {
    if (!options->model)
      throw InputError("env.model is missing; a robot needs an MJCF or URDF file");
    return std::make_unique<Robot>(options);
  };
}

}  // namespace keel

#include <keel/envs/robot/delay_line.h>

#include <algorithm>
#include <cmath>

namespace keel {

DelayLine::DelayLine(const std::vector<Control>& controls, double timestep, int frame_skip)
    : controls_(controls), timestep_(timestep), frame_skip_(frame_skip), frames_(controls.size()) {
  int64_t longest = 0;
  for (const Control& control : controls)
    longest = std::max<int64_t>(longest, std::llround(control.delay.high / timestep));
  any_delay_ = longest > 0;
  past_.resize(controls.size() * (1 + (longest + frame_skip - 1) / frame_skip));
}

void DelayLine::reset(Random& random) {
  for (size_t i = 0; i < past_.size(); ++i) past_[i] = controls_[i % controls_.size()].at(0);
  if (!any_delay_) return;
  const uint64_t seed = random.bits();
  for (size_t i = 0; i < controls_.size(); ++i) {
    const auto [low, high] = controls_[i].delay;
    frames_[i] =
        std::llround(Random(seed, "delay", controls_[i].entry).uniform(low, high) / timestep_);
  }
}

void DelayLine::push(std::span<const double> action) {
  std::copy_backward(past_.begin(), past_.end() - std::ssize(action), past_.end());
  for (size_t i = 0; i < action.size(); ++i) past_[i] = controls_[i].after(past_[i], action[i]);
}

void DelayLine::apply(int frame, mjtNum* ctrl) const {
  if (frame > 0 && !any_delay_) return;
  for (size_t i = 0; i < controls_.size(); ++i) {
    const int64_t actions_ago = (frames_[i] - frame + frame_skip_ - 1) / frame_skip_;
    ctrl[i] = past_[actions_ago * controls_.size() + i];
  }
}

void DelayLine::visit(const State& state) {
  if (any_delay_) state.add("frames", frames_);
  if (any_delay_ || std::ranges::any_of(controls_, &Control::is_change)) state.add("past", past_);
}

}  // namespace keel

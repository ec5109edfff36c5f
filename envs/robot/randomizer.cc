#include <keel/envs/robot/randomizer.h>

#include <algorithm>

#include <keel/envs/mujoco/model_copy.h>

namespace keel {

Randomizer::Randomizer(const std::vector<Event>& events, const Model& original)
    : events_(&events), original_(original), next_times_(events.size()), has_run_(events.size()) {
  for (const Event& event : events) {
    first_draws_.push_back(draws_.size());
    draws_.resize(draws_.size() + event.targets.size());
    if (event.changes_model() && !copy_) copy_ = light_copy(original);
    if (event.changes_inertia()) physics_.resize(mj_stateSize(original.get(), mjSTATE_INTEGRATION));
    for (const Event::Target& target : event.targets) {
      const int body = target.id;
      // MuJoCo's compiler leaves such a body's own position there.
      if (event.field == Event::Field::kBodyMass && event.revision != Revision::kFirst &&
          original->body_mass[body] == 0 &&
          mju_dist3(original->body_ipos + 3 * body, original->body_pos + 3 * body) == 0)
        massless_.push_back(body);
    }
    const auto has_geoms = [&](int body) { return original->body_geomnum[body] > 0; };
    if (event.field == Event::Field::kBodyCom || std::ranges::any_of(massless_, has_geoms))
      copy_->opt.disableflags |= mjDSBL_MIDPHASE;
    // It is switched off where a model has none.
    if (event.field == Event::Field::kJointFriction)
      copy_->opt.disableflags &= ~mjDSBL_FRICTIONLOSS;
  }
}

Values Randomizer::draws_of(size_t event) const {
  return Values(draws_).subspan(first_draws_[event], (*events_)[event].targets.size());
}

void Randomizer::draw(size_t event, double progress, Random& random) {
  const std::vector<Interval> ranges = (*events_)[event].ranges.at(progress);
  for (size_t i = 0; i < (*events_)[event].targets.size(); ++i) {
    const auto [low, high] = ranges[i % ranges.size()];
    draws_[first_draws_[event] + i] = random.uniform(low, high);
  }
  has_run_[event] = 1;
}

void Randomizer::rebuild(mjData& data) {
  if (!copy_) return;
  for (const Event& event : *events_) {
    if (event.changes_model()) event.undo(*original_, *copy_);
  }
  for (const int body : massless_) mju_zero3(copy_->body_ipos + 3 * body);
  for (size_t i = 0; i < events_->size(); ++i) {
    if ((*events_)[i].changes_model() && has_run_[i] != 0) (*events_)[i].apply(draws_of(i), *copy_);
  }
  if (physics_.empty()) return;
  mj_getState(copy_.get(), &data, physics_.data(), mjSTATE_INTEGRATION);
  update_constants(*copy_, data);
  // A muscle's force is in inverse proportion to this, and so would follow the mass.
  if (events_->front().revision != Revision::kFirst)
    std::copy_n(original_->actuator_acc0, original_->nout, copy_->actuator_acc0);
  mj_setState(copy_.get(), &data, physics_.data(), mjSTATE_INTEGRATION);
}

void Randomizer::reset(double progress, Random& random, mjData& data) {
  std::ranges::fill(has_run_, 0);
  for (size_t i = 0; i < events_->size(); ++i) {
    if (!(*events_)[i].every) draw(i, progress, random);
    next_times_[i] = next_draw((*events_)[i].every, 0, random);
  }
  rebuild(data);
}

void Randomizer::start(mjData& data) const {
  for (size_t i = 0; i < events_->size(); ++i) {
    if (!(*events_)[i].changes_model() && has_run_[i] != 0)
      (*events_)[i].apply(draws_of(i), *original_, data);
  }
}

bool Randomizer::step(double time, double progress, Random& random, mjData& data) {
  bool any = false;
  for (size_t i = 0; i < events_->size(); ++i) {
    if (!is_due(next_times_[i], time)) continue;
    const Event& event = (*events_)[i];
    draw(i, progress, random);
    next_times_[i] = next_draw(event.every, time, random);
    if (event.changes_model()) rebuild(data);
    if (!event.changes_model()) event.apply(draws_of(i), *original_, data);
    any = true;
  }
  return any;
}

void Randomizer::visit(const State& state, mjData& data) {
  if (events_->empty()) return;
  state.add("draws", draws_);
  state.add("next_times", next_times_);
  state.add("has_run", has_run_);
  if (state.loading()) rebuild(data);
}

}  // namespace keel

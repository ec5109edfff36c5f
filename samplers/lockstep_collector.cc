#include <algorithm>

#include <keel/core/errors.h>
#include <keel/core/text.h>
#include <keel/envs/checked_vector.h>
#include <keel/samplers/collector.h>

namespace keel {
namespace {

// With next-step resets, an environment spends a call on each reset, and so fills its rows later
// than others. Those cannot be paused, so they play on, and their further steps get no rows.
class LockstepCollector : public Collector {
 public:
  LockstepCollector(const Task& task, uint64_t seed, BatchRecorder recorder)
      : task_name_(task.name),
        recorder_(std::move(recorder)),
        count_(recorder_.environments()),
        vector_(task, count_),
        episodes_(count_, EpisodeTracker(task, vector_.spaces())),
        awaits_reset_(count_),
        noise_(count_),
        observations_(count_ * vector_.spaces().observation.size()),
        images_(count_ * episodes_.front().images().size()),
        action_masks_(count_ * episodes_.front().action_mask().size(), 1),
        actions_(count_ * vector_.spaces().action.size()),
        clipped_(actions_.size()) {
    for (int64_t i = 0; i < count_; ++i) random_.push_back(stream_of(seed, recorder_, i));
    reset_all();
  }

  Metrics collect(const Actor& actor) override {
    recorder_.begin_batch();
    for (bool unfinished = true; unfinished;) {
      choose_actions(actor);
      vector_.step(clipped_, random_);
      unfinished = false;
      for (int64_t i = 0; i < count_; ++i) {
        awaits_reset_[i] != 0 ? begin_episode(i) : record_step(i);
        unfinished |= recorder_.rows_left(i) > 0;
      }
    }
    return recorder_.end_batch();
  }

  void visit(const State& state) override {
    for (int64_t i = 0; i < count_; ++i) {
      const State own = scope_of(state, recorder_, i);
      random_[i].visit(own);
      if (!restores_episodes()) continue;
      vector_.environment().visit(i, own.scope("task"));
      episodes_[i].visit(own);
      recorder_.visit_environment(i, own);
      if (!vector_.resets_in_same_step()) own.add("awaits_reset", awaits_reset_[i]);
    }
    if (state.loading() && !restores_episodes()) reset_all();
  }

  [[nodiscard]] bool restores_episodes() const override {
    return vector_.environment().saves_state();
  }

 private:
  template <typename Number>
  std::span<Number> row(std::vector<Number>& rows, int64_t environment) const {
    const size_t width = rows.size() / count_;
    return std::span(rows).subspan(environment * width, width);
  }

  void reset_all() {
    vector_.reset(random_);
    for (int64_t i = 0; i < count_; ++i) {
      begin_episode(i);
      recorder_.restart(i);
    }
  }

  void begin_episode(int64_t i) {
    episodes_[i].begin(vector_.read_current(i, values_), values_);
    awaits_reset_[i] = 0;
  }

  void choose_actions(const Actor& actor) {
    for (int64_t i = 0; i < count_; ++i) {
      noise_[i] = awaits_reset_[i] != 0 ? nullptr : &random_[i];
      if (awaits_reset_[i] != 0) continue;
      std::ranges::copy(recorder_.begin_step(i, episodes_[i]), row(observations_, i).begin());
      std::ranges::copy(episodes_[i].images(), row(images_, i).begin());
      std::ranges::copy(episodes_[i].action_mask(), row(action_masks_, i).begin());
      recorder_.draw_normals(i, episodes_[i], random_[i]);
    }
    actor.act_on_rows(
        {observations_, images_, action_masks_, recorder_.memory(), recorder_.normals()}, noise_,
        actions_);
    for (int64_t i = 0; i < count_; ++i) {
      vector_.spaces().to_task(row(actions_, i), actor.units, row(clipped_, i));
      if (awaits_reset_[i] == 0) episodes_[i].require_allowed(row(clipped_, i));
    }
  }

  void record_step(int64_t i) {
    const Step step =
        episodes_[i].advance(vector_.outcome(i), vector_.read_step(i, values_), values_);
    if (step.truncated && !vector_.has_ended(i)) {
      throw Error(
          concat(task_name_,
                 ": a VectorEnvironment must truncate its episodes at max_episode_steps, which is ",
                 episodes_[i].length()));
    }
    const bool abandoned = !vector_.has_ended(i) &&
                           recorder_.should_abandon(i, episodes_[i].length()) &&
                           vector_.restart(i, random_[i]);
    recorder_.end_step(i, row(actions_, i), step, episodes_[i], abandoned);
    if (abandoned) begin_episode(i);
    if (!vector_.has_ended(i)) return;
    awaits_reset_[i] = 1;
    if (vector_.resets_in_same_step()) begin_episode(i);
  }

  std::string task_name_;
  BatchRecorder recorder_;
  int64_t count_;
  CheckedVector vector_;
  std::vector<EpisodeTracker> episodes_;
  std::vector<Random> random_;
  std::vector<uint8_t> awaits_reset_;
  std::vector<Random*> noise_;
  std::vector<float> observations_;
  std::vector<uint8_t> images_;
  std::vector<uint8_t> action_masks_;
  std::vector<float> actions_;
  std::vector<double> clipped_;
  ChannelValues values_;
};

}  // namespace

std::unique_ptr<Collector> make_lockstep_collector(const Task& task, uint64_t seed,
                                                   BatchRecorder recorder) {
  return std::make_unique<LockstepCollector>(task, seed, std::move(recorder));
}

}  // namespace keel

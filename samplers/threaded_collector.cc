#include <algorithm>
#include <atomic>
#include <mutex>
#include <queue>

#include <keel/samplers/collector.h>
#include <keel/samplers/environment_runner.h>

namespace keel {
namespace {

class ThreadedCollector : public Collector {
 public:
  ThreadedCollector(const Task& task, uint64_t seed, BatchRecorder recorder, ThreadPool& pool)
      : recorder_(std::move(recorder)), pool_(pool) {
    slots_.reserve(recorder_.environments());
    for (int64_t i = 0; i < recorder_.environments(); ++i) {
      slots_.push_back({EnvironmentRunner(task, stream_of(seed, recorder_, i), /*progress=*/0)});
    }
    restores_episodes_ = !State::is_undeclared(
        [&](const State& state) { slots_.front().runner.environment().visit(state); });
  }

  // Steps differ in cost, so threads take short turns on whichever free environment is furthest
  // behind. They then finish together, whatever the numbers of threads and environments.
  Metrics collect(const Actor& actor) override {
    recorder_.begin_batch();
    for (Slot& slot : slots_) slot.runner.environment().set_progress(recorder_.progress());
    constexpr int64_t kShortestTurn = 4;
    constexpr int64_t kNone = -1;
    std::mutex mutex;
    std::atomic<bool> failed = false;
    std::priority_queue<std::pair<int64_t, int64_t>>
        waiting;  // Rows left, and to which environment.
    for (int64_t i = 0; i < std::ssize(slots_); ++i) waiting.emplace(recorder_.rows_left(i), i);
    const auto next_turn = [&](int64_t finished) {
      const std::lock_guard lock(mutex);
      if (finished != kNone && recorder_.rows_left(finished) > 0)
        waiting.emplace(recorder_.rows_left(finished), finished);
      if (waiting.empty()) return kNone;
      const int64_t next = waiting.top().second;
      waiting.pop();
      return next;
    };
    pool_.for_each(std::min<int64_t>(pool_.threads(), std::ssize(slots_)), [&](int64_t) {
      std::vector<float> action(slots_.front().runner.spaces().action.size());
      try {
        for (int64_t next = next_turn(kNone); next != kNone && !failed; next = next_turn(next)) {
          const int64_t left = recorder_.rows_left(next);
          const int64_t turn = std::min(left, std::max(kShortestTurn, left / 2));
          for (int64_t i = 0; i < turn && !failed; ++i) take_step(next, actor, action);
        }
      } catch (...) {
        failed = true;
        throw;
      }
    });
    return recorder_.end_batch();
  }

  void visit(const State& state) override {
    for (int64_t i = 0; i < std::ssize(slots_); ++i) {
      const State own = scope_of(state, recorder_, i);
      slots_[i].runner.visit(own);
      recorder_.visit_environment(i, own);
      if (!state.loading() || restores_episodes_) continue;
      slots_[i].runner.reset();
      recorder_.restart(i);
    }
  }

  [[nodiscard]] bool restores_episodes() const override { return restores_episodes_; }

 private:
  struct alignas(64) Slot {  // Apart, so that threads do not share a cache line.
    EnvironmentRunner runner;
  };

  void take_step(int64_t environment, const Actor& actor, std::span<float> action) {
    EnvironmentRunner& runner = slots_[environment].runner;
    const std::span observation = recorder_.begin_step(environment, runner.episode());
    const std::span normals =
        recorder_.draw_normals(environment, runner.episode(), runner.random());
    const Step step = runner.step(actor, observation, &runner.random(), action,
                                  recorder_.memory(environment), normals);
    const bool ended = step.terminated || step.truncated;
    const bool abandoned =
        !ended && recorder_.should_abandon(environment, runner.episode().length());
    recorder_.end_step(environment, action, step, runner.episode(), abandoned);
    if (ended || abandoned) runner.reset();
  }

  BatchRecorder recorder_;
  ThreadPool& pool_;
  std::vector<Slot> slots_;
  bool restores_episodes_ = true;
};

}  // namespace

std::unique_ptr<Collector> make_threaded_collector(const Task& task, uint64_t seed,
                                                   BatchRecorder recorder, ThreadPool& pool) {
  return std::make_unique<ThreadedCollector>(task, seed, std::move(recorder), pool);
}

}  // namespace keel

#pragma once

#include <cstdint>
#include <functional>
#include <memory>

namespace keel {

/// A fixed-size pool for parallel loops. The caller of `for_each` also runs tasks, so
/// `ThreadPool(n)` starts n - 1 worker threads.
///
///     ThreadPool pool(4);
///     pool.for_each(std::ssize(results), [&](int64_t i) { results[i] = simulate(i); });
class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ~ThreadPool();

  [[nodiscard]] int threads() const;

  /// Runs task(0) ... task(count - 1) in parallel and waits for all of them. A task may itself call
  /// `for_each`. If a task throws, those not yet started are skipped, and the first exception is
  /// rethrown once the running ones finish.
  void for_each(int64_t count, const std::function<void(int64_t)>& task);

 private:
  class Queue;
  std::unique_ptr<Queue> queue_;
};

}  // namespace keel

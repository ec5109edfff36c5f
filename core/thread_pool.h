#pragma once

#include <cstdint>
#include <functional>
#include <memory>

namespace keel {

/// A fixed set of threads. The calling thread counts as one of them.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ~ThreadPool();

  [[nodiscard]] int threads() const;

  /// Runs task(0) ... task(count - 1), on any threads, and waits for them. Tasks may call this in
  /// turn. If one throws, those not yet begun are dropped and the exception reaches the caller.
  void for_each(int64_t count, const std::function<void(int64_t)>& task);

 private:
  class Queue;
  std::unique_ptr<Queue> queue_;
};

}  // namespace keel

#pragma once

#include <ATen/core/Tensor.h>

#include <string_view>

#include <keel/core/collectives.h>
#include <keel/core/spaces.h>
#include <keel/core/state.h>
#include <keel/core/thread_pool.h>

namespace keel {

using Tensor = at::Tensor;

struct Captures;

/// The run's spaces, device and shared resources, passed to policies, value functions and
/// algorithms. It outlives them, so they may store a reference to it.
struct Context {
  Spaces spaces;
  at::Device device;
  ThreadPool& pool;
  Collectives& ranks;
  uint64_t seed = 0;
  /// Rows (environment steps) in this rank's share of a batch.
  int64_t batch_rows = 0;
  /// For each image. It is empty where a checkpoint will give the weights.
  std::vector<ImageScaling> image_scalings{};
  /// How many values a state is wanted to have. A value function may ignore it.
  int64_t value_heads = 1;
  /// Null unless the run replays CUDA graphs.
  std::shared_ptr<Captures> captures{};

  /// The elementwise mean over ranks of a float32 or float64 tensor. Every rank must call it. Ranks
  /// hold equally many rows, so it turns a per-rank mean into the mean over the whole batch. With
  /// one rank it returns `local` itself; otherwise, a detached tensor on the same device.
  [[nodiscard]] Tensor mean_over_ranks(const Tensor& local) const;
};

/// `State::add` for a tensor on any device. Loading overwrites it in place. Throws Error unless it
/// holds floats, signed integers, bytes or bools.
void visit_tensor(const State& state, std::string_view name, const Tensor& tensor);

}  // namespace keel

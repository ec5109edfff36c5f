#pragma once

#include <ATen/core/Tensor.h>

#include <string_view>

#include <keel/core/collectives.h>
#include <keel/core/spaces.h>
#include <keel/core/state.h>
#include <keel/core/thread_pool.h>

namespace keel {

using Tensor = at::Tensor;

/// What a part needs to know about its run. The pool and the collectives outlive every part.
struct Context {
  Spaces spaces;
  at::Device device;
  ThreadPool& pool;
  Collectives& ranks;
  uint64_t seed = 0;
  /// Rows of this rank's batch.
  int64_t batch_rows = 0;

  /// The mean over ranks of a float or double tensor. Ranks hold equally many rows, so this turns
  /// a mean over one rank's rows into the mean over the batch. One process gets `local` back.
  [[nodiscard]] Tensor mean_over_ranks(const Tensor& local) const;
};

/// Saves or loads a tensor on any device. Loading writes in place.
void visit_tensor(const State& state, std::string_view name, const Tensor& tensor);

}  // namespace keel

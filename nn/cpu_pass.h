#pragma once

#include <keel/nn/kernels.h>
#include <keel/nn/mlp.h>

namespace keel {

/// Into how many shards a pass cuts its rows. It depends on nothing else, so sums keep their order.
int64_t shard_count(int64_t rows);

/// `Mlp::pass` for float32 on the CPU.
std::unique_ptr<MlpPass> make_cpu_pass(const Mlp& mlp, const Tensor& weights, const Tensor& inputs,
                                       ThreadPool& pool, const Kernels& kernels);

}  // namespace keel

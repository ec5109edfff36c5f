#pragma once

#include <keel/policies/policy.h>
#include <keel/samplers/collector.h>
#include <keel/tensors/batch.h>

namespace keel {

/// Steps the task's TensorSimulator with `policy` itself, on the run's device. In a step, nothing
/// is copied to the host, and the host waits for nothing.
std::unique_ptr<Collector> make_tensor_collector(const Task& task, const SamplerOptions& options,
                                                 const Policy& policy, const Context& context,
                                                 Batch& batch, RunStatistics& statistics);

}  // namespace keel

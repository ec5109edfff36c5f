#pragma once

#include <keel/envs/environment.h>
#include <keel/samplers/run_statistics.h>

// The first scales come from random actions. Every rank plays the same ones, on an environment that
// is then thrown away.
namespace keel {

void calibrate_normalizers(const Task& task, uint64_t seed, int64_t most_steps,
                           RunStatistics& statistics);

/// One for each of the task's images, which then stays as it is.
std::vector<ImageScaling> calibrate_images(const Task& task, uint64_t seed);

}  // namespace keel

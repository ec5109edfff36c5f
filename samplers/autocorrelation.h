#pragma once

#include <optional>

#include <keel/core/collectives.h>
#include <keel/core/host_batch.h>

namespace keel {

/// The batch's `autocorrelation`, over all ranks. It has none if no observation varies.
std::optional<double> measure_autocorrelation(const HostBatch& batch, Collectives& ranks);

}  // namespace keel

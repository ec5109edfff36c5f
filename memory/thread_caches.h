#pragma once

#include <keel/core/thread_pool.h>

namespace keel {

/// Has each thread of `pool` fill its caches now: malloc's, and the buffers of matrix products.
/// Otherwise a large pool's threads would take turns to, over many epochs, and look like a leak.
void fill_thread_caches(ThreadPool& pool);

}  // namespace keel

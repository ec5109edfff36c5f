#pragma once

#include <cstdint>

#include <keel/core/thread_pool.h>

namespace keel {

/// The bytes that glibc's `malloc` has handed out and not got back, over all threads. They include
/// CPU tensors, each block's overhead, and small freed blocks that a thread has cached.
int64_t heap_bytes();

/// Whether `heap_bytes` follows this program's `malloc` and `new`. It does not under a sanitizer,
/// or under most other allocators.
bool heap_responds();

/// Has each thread of `pool` fill its caches now: malloc's, and the buffers of matrix products.
/// Otherwise a large pool's threads would take turns to, over many epochs, and look like a leak.
void fill_thread_caches(ThreadPool& pool);

}  // namespace keel

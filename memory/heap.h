#pragma once

#include <cstdint>

namespace keel {

/// The bytes that glibc's `malloc` has handed out and not got back, over all threads. They include
/// CPU tensors, each block's overhead, and small freed blocks that a thread has cached.
int64_t heap_bytes();

/// Whether `heap_bytes` follows this program's `malloc` and `new`. It does not under a sanitizer,
/// or under most other allocators.
bool heap_responds();

}  // namespace keel

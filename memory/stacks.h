#pragma once

#include <span>

#include <keel/memory/leak_finder.h>

namespace keel {

/// Turns return addresses, up to the first null, into frames. Files and lines need cpptrace.
std::vector<StackFrame> resolve_stack(std::span<void* const> addresses);

/// The innermost frame that is not library or allocator code.
StackFrame responsible_frame(const std::vector<StackFrame>& stack);

/// Whether the allocation is a record that CUDA's caching allocator keeps of one of its blocks.
bool is_device_bookkeeping(const std::vector<StackFrame>& stack);

}  // namespace keel

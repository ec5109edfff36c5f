#pragma once

#include <span>

#include <keel/memory/leak_finder.h>

namespace keel {

/// Turns return addresses, up to the first null, into frames. Files and lines need cpptrace.
std::vector<StackFrame> resolve_stack(std::span<void* const> addresses);

/// The innermost frame that is not library or allocator code.
StackFrame responsible_frame(const std::vector<StackFrame>& stack);

/// The innermost frame of a user's part that Keel called, or else the responsible frame.
StackFrame users_frame(std::span<void* const> addresses);

/// Whether a tensor operator made the allocation.
bool is_inside_operator(const std::vector<StackFrame>& stack);

/// Whether an object that starts with this word is a node of an autograd graph.
bool is_autograd_node(const void* first_word);

/// Whether the allocation is a record that CUDA's caching allocator keeps of one of its blocks.
bool is_device_bookkeeping(const std::vector<StackFrame>& stack);

}  // namespace keel

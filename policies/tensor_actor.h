#pragma once

#include <functional>

#include <keel/policies/policy.h>

namespace keel {

/// An actor that runs `forward` through LibTorch, on the CPU and without a graph, and applies any
/// mask. Throws InputError if that does not give the distribution that `spaces` call for.
std::unique_ptr<Actor> make_tensor_actor(std::function<Decision(const States&)> forward,
                                         const Spaces& spaces, int64_t memory_size);

}  // namespace keel

#pragma once

#include <ATen/core/stack.h>

#include <map>

#include <keel/tensors/device_graph.h>

#include "support/simulated_memory.h"

namespace keel::simulated {

// Like a CUDA graph, it runs the same operators on the same addresses with the same host numbers.
// Unlike one, it throws if that memory has been freed. To learn their shapes it has to run the
// operators in a capture, so it then undoes what they wrote.
class Graph : public DeviceGraph {
 public:
  using Operator = std::function<void(torch::jit::Stack&)>;

  // The one that this thread is capturing, or null.
  static inline thread_local Graph* capturing = nullptr;

  // `launch` is given the work of each replay.
  explicit Graph(std::function<void(const std::function<void()>&)> launch)
      : launch_(std::move(launch)) {}

  void begin_capture() override;
  void end_capture() override;
  void replay() override;

  // Runs an operator on the arguments in `stack`, where it leaves its results, and keeps it.
  void record(const Operator& run, torch::jit::Stack& stack);

 private:
  struct Call {
    Operator run;
    torch::jit::Stack arguments;
    torch::jit::Stack results;
  };

  std::function<void(const std::function<void()>&)> launch_;
  std::vector<Call> calls_;
  std::vector<std::shared_ptr<Block>> pool_;
  std::map<std::shared_ptr<Block>, std::vector<std::byte>> undo_;
  std::vector<std::weak_ptr<Block>> borrowed_;
};

}  // namespace keel::simulated

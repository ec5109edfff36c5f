#include <algorithm>

#include "support/simulated_graph.h"

namespace keel::simulated {
namespace {

// The values, with `change` applied to each tensor of the device among them.
torch::jit::Stack mapped(torch::jit::Stack values,
                         const std::function<at::Tensor(const at::Tensor&)>& change) {
  const auto one = [&](const at::Tensor& tensor) {
    return tensor.defined() && !tensor.is_cpu() ? change(tensor) : tensor;
  };
  for (c10::IValue& value : values) {
    if (value.isTensor()) value = one(value.toTensor());
    if (!value.isList()) continue;
    const c10::impl::GenericList items = value.toList().copy();
    for (size_t i = 0; i < items.size(); ++i) {
      if (items.get(i).isTensor()) items.set(i, one(items.get(i).toTensor()));
    }
    value = items;
  }
  return values;
}

}  // namespace

void Graph::begin_capture() {
  capturing = this;
  capture_pool = &pool_;
}

void Graph::record(const Operator& run, torch::jit::Stack& stack) {
  const torch::jit::Stack arguments = mapped(stack, [&](const at::Tensor& tensor) {
    const std::shared_ptr<Block> block = block_of(tensor);
    if (block && !block->is_pooled)
      undo_.try_emplace(block, block->host, block->host + block->size);
    return tensor;
  });
  run(stack);
  calls_.push_back({run, mapped(arguments, raw_alias), mapped(stack, raw_alias)});
}

void Graph::end_capture() {
  capturing = nullptr;
  capture_pool = nullptr;
  for (const auto& [block, bytes] : undo_) {
    std::ranges::copy(bytes, block->host);
    borrowed_.push_back(block);
  }
  undo_.clear();
  for (const auto& block : pool_) std::fill_n(block->host, block->size, std::byte{0xff});
}

void Graph::replay() {
  TORCH_CHECK(std::ranges::none_of(borrowed_, &std::weak_ptr<Block>::expired),
              "a graph uses memory that has been freed");
  launch_([this] {
    for (const Call& call : calls_) {
      torch::jit::Stack stack = call.arguments;
      call.run(stack);
      for (size_t i = 0; i < stack.size(); ++i) {
        if (!stack[i].isTensor() || !stack[i].toTensor().defined()) continue;
        const at::Tensor& result = stack[i].toTensor();
        const at::Tensor& place = call.results[i].toTensor();
        if (result.numel() > 0 && result.const_data_ptr() != place.const_data_ptr())
          host_view(place).copy_(host_view(result));
      }
    }
  });
}

}  // namespace keel::simulated

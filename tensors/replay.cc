#include <keel/tensors/replay.h>

#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <algorithm>
#include <utility>

#include <keel/core/errors.h>
#include <keel/core/failure.h>
#include <keel/core/text.h>
#include <keel/core/warnings.h>
#include <keel/tensors/host_waits.h>
#include <keel/tensors/transfer.h>

namespace keel {
namespace {

Tensors all_of(const States& states, Tensors inputs) {
  inputs.insert(inputs.end(), {states.observations, states.times, states.critic_observations,
                               states.action_mask, states.memory, states.places});
  inputs.insert(inputs.end(), states.images.begin(), states.images.end());
  return inputs;
}

Tensors copies_of(Tensors tensors) {
  for (Tensor& tensor : tensors) tensor = tensor.clone();
  return tensors;
}

// Kernels may add in another order, so the two need only agree to a thousandth of the change.
bool agree(const Tensor& replayed, const Tensor& eager, const Tensor& before) {
  const auto on_host = [](const Tensor& tensor) { return tensor.cpu().to(at::kDouble); };
  if (eager.numel() == 0) return true;
  const Tensor change = before.defined() ? on_host(eager).sub(on_host(before)) : on_host(eager);
  const double tolerance = 1e-3 * change.nan_to_num(0, 0, 0).abs().max().item<double>();
  return on_host(replayed).allclose(on_host(eager), 1e-6, tolerance, /*equal_nan=*/true);
}

// Nothing on another stream overlaps what is done in its lifetime.
class OnStream {
 public:
  explicit OnStream(c10::Stream stream) : device_(stream.device()), guard_(stream) { wait(); }

  void wait() const {
    c10::impl::VirtualGuardImpl(device_.type()).synchronizeDevice(device_.index());
  }

 private:
  at::Device device_;
  c10::StreamGuard guard_;
};

}  // namespace

Captures::Captures(at::Device device)
    : stream(c10::impl::VirtualGuardImpl(device.type()).getStreamFromGlobalPool(device)) {
  if (DeviceGraph::maker(device.type())) return;
  throw InputError(
      "cuda_graphs is true, but this Keel was built without CUDA's headers; build it where CMake "
      "finds the CUDA toolkit, or use the Python package");
}

Replay::Replay(const Context& context, std::string name, Tensors state, std::string obstacle)
    : context_(context),
      name_(std::move(name)),
      state_(std::move(state)),
      obstacle_(std::move(obstacle)) {}

Tensors Replay::operator()(const States& states, const Tensors& inputs, const Function& function) {
  constexpr size_t kMostShapes = 4;
  const Tensors given = all_of(states, inputs);
  Record* const record = is_on() && obstacle_.empty() ? find(given) : nullptr;
  if (record != nullptr) {
    const Tensors own = all_of(record->states, record->inputs);
    for (size_t i = 0; i < own.size(); ++i) {
      if (!own[i].defined() || is_in_batch(own[i])) continue;
      own[i].copy_(given[i].is_cpu() ? pinned(given[i]) : given[i].detach(), /*non_blocking=*/true);
    }
    if (!record->is_checked) return check(*record, function);
    record->graph->replay();
    return copies_of(record->outputs);
  }

  Tensors sent = inputs;
  for (Tensor& input : sent) input = input.is_cpu() ? send(input, context_.device) : input;
  if (!is_on()) return function(states, sent);
  if (!obstacle_.empty() && !std::exchange(has_warned_, true))
    warn(concat("no CUDA graph is used for ", name_, ", because ", obstacle_));
  const bool may_capture =
      obstacle_.empty() && context_.captures->may_capture && records_.size() < kMostShapes;
  return may_capture ? capture(states, sent, function) : function(states, sent);
}

bool Replay::is_in_batch(const Tensor& tensor) const {
  return context_.captures->batch.defined() && tensor.is_alias_of(context_.captures->batch);
}

Replay::Record* Replay::find(const Tensors& given) {
  const auto fits = [&](const Tensor& own, const Tensor& other) {
    if (!own.defined() || !other.defined()) return own.defined() == other.defined();
    if (own.sizes() != other.sizes() || own.dtype() != other.dtype()) return false;
    return !is_in_batch(own) ||
           (own.const_data_ptr() == other.const_data_ptr() && own.strides() == other.strides());
  };
  const auto found = std::ranges::find_if(records_, [&](const Record& record) {
    return std::ranges::equal(all_of(record.states, record.inputs), given, fits);
  });
  return found != records_.end() ? &*found : nullptr;
}

Tensors Replay::capture(const States& states, const Tensors& inputs, const Function& function) {
  const auto keep = [&](const Tensor& input) {
    return is_in_batch(input) ? input : input.detach().clone();
  };
  Record record{states.map(keep), inputs};
  std::ranges::transform(inputs, record.inputs.begin(), keep);

  // The real work is done on the same stream, so that cuBLAS takes its workspace for that outside
  // the graph's memory.
  const OnStream stream(context_.captures->stream);
  Tensors outputs;
  {
    const HostWaits waits;
    outputs = function(states, inputs);
    obstacle_ = waits.first();
  }
  stream.wait();
  if (!obstacle_.empty()) return outputs;

  record.graph = DeviceGraph::maker(context_.device.type())();
  const auto attempt = [&](const std::function<void()>& action) {
    try {
      action();
    } catch (const std::exception& error) {
      if (obstacle_.empty()) obstacle_ = "its capture failed: " + cause_of(error);
    }
  };
  attempt([&] {
    record.graph->begin_capture();
    attempt([&] { record.outputs = function(record.states, record.inputs); });
    record.graph->end_capture();
  });
  if (obstacle_.empty()) records_.push_back(std::move(record));
  return outputs;
}

// The inputs are new since the capture, so this also finds a number that was frozen into the graph.
Tensors Replay::check(Record& record, const Function& function) {
  const Tensors before = copies_of(state_);
  record.graph->replay();
  const Tensors replayed = copies_of(state_);
  for (size_t i = 0; i < state_.size(); ++i) state_[i].copy_(before[i]);

  Tensors outputs = function(record.states, record.inputs);
  bool is_same = true;
  for (size_t i = 0; i < state_.size(); ++i) is_same &= agree(replayed[i], state_[i], before[i]);
  for (size_t i = 0; i < outputs.size(); ++i) is_same &= agree(record.outputs[i], outputs[i], {});
  if (!is_same) obstacle_ = "a replay gave another result than the code itself";
  record.is_checked = true;
  return outputs;
}

}  // namespace keel

#include <keel/nn/flat_module.h>

#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/linspace.h>

#include <keel/core/errors.h>
#include <keel/core/text.h>
#include <keel/tensors/sequences.h>

namespace keel {
namespace {

constexpr const char* kRecurrentForm =
    "A recurrent module has a state_size, and its forward(observations, state) takes one step and "
    "returns the outputs and the next state";

// Its parameters and then its buffers. A tensor that two layers share is listed once.
std::vector<std::pair<std::string, Tensor>> tensors_of(const torch::nn::Module& module) {
  std::vector<std::pair<std::string, Tensor>> tensors;
  for (const auto& group : {module.named_parameters(), module.named_buffers()}) {
    for (const auto& item : group) {
      const auto is_same = [&](const auto& known) { return known.second.is_same(item.value()); };
      if (item.value().defined() && std::ranges::none_of(tensors, is_same))
        tensors.emplace_back(item.key(), item.value());
    }
  }
  return tensors;
}

constexpr int64_t kRows = 16;  // Of a trial

States varied_states(const Spaces& spaces, int64_t memory_size) {
  return States::blank(spaces, memory_size).map([&](const Tensor& blank) {
    std::vector<int64_t> shape = blank.sizes().vec();
    shape.front() = kRows;
    const Tensor values = at::linspace(0, 1000, kRows * blank.numel()).sin().abs().view(shape);
    return values.mul(blank.scalar_type() == at::kByte ? 255 : 1).to(blank.scalar_type());
  });
}

ModuleHandle::Result unroll(const ModuleHandle& module, const States& states) {
  const Sequences sequences(states, module.state_size);
  std::vector<Tensor> outputs;
  const Tensor after = sequences.unroll([&](int64_t t, const Tensor& memory) {
    States step = states.unordered().slice(t, states.rows(), sequences.steps);
    step.memory = memory;
    const auto [output, next] = module.forward(step);
    outputs.push_back(output);
    return next;
  });
  return {Sequences::join(outputs), after};
}

}  // namespace

FlatModule::FlatModule(ModuleMaker make, const Context& context, int64_t outputs,
                       int64_t memory_size, const std::string& section)
    : make_(std::move(make)),
      inputs_(States::blank(context.spaces).flat().size(1)),
      outputs_(outputs),
      memory_size_(memory_size) {
  const std::string role = "the " + replace_all(section, "_", " ");
  const ModuleHandle first = make_(inputs_, outputs);
  if (first.state_size != memory_size) {
    throw InputError(concat(
        section, ".recurrent is ", memory_size, ", but ", role, "'s module has ",
        first.state_size > 0 ? concat("a state_size of ", first.state_size, "; they must be equal")
                             : concat("no state_size. ", kRecurrentForm)));
  }
  std::vector<Tensor> trained;
  int64_t offset = 0;
  for (const auto& [name, tensor] : tensors_of(*first.module)) {
    if (tensor.requires_grad() && (tensor.scalar_type() != at::kFloat || !tensor.is_cpu())) {
      throw InputError(concat(role, "'s module has ", name, ", which is not float32 on the CPU"));
    }
    entries_.push_back(
        {name, tensor.requires_grad() ? Mirrored() : Mirrored(tensor.cpu().clone(), context.device),
         offset, tensor.sizes().vec()});
    if (!tensor.requires_grad()) continue;
    trained.push_back(tensor.detach().flatten());
    offset += tensor.numel();
  }
  if (trained.empty())
    throw InputError(
        role +
        "'s module has no parameters; register them with register_module or register_parameter");
  initial_ = at::cat(trained);
  observes_ = static_cast<bool>(first.observe);
  require_pure(first, context.spaces, role);
}

// A trial's outputs, and then any next state.
Tensor FlatModule::checked(const ModuleHandle::Result& result, const std::string& role) const {
  const auto require = [&](const Tensor& given, const char* what, int64_t width) {
    if (given.sizes() == at::IntArrayRef{kRows, width}) return;
    throw InputError(concat(role, "'s module gives ", what, c10::str(given.sizes()), " for ", kRows,
                            " rows; it must give [", kRows, ", ", width, ']'));
  };
  require(result.first, "", outputs_);
  if (memory_size_ == 0) return result.first.clone();
  require(result.second, "a next state of ", memory_size_);
  return at::cat({result.first, result.second}, 1);
}

void FlatModule::require_pure(const ModuleHandle& first, const Spaces& spaces,
                              const std::string& role) {
  if (tensors_of(*make_(inputs_, outputs_).module)
          .front()
          .second.is_same(tensors_of(*first.module).front().second)) {
    throw InputError(role + "'s maker must return a new module, with new tensors, at every call");
  }
  const at::NoGradGuard no_graph;
  // A module may change them.
  const auto rows = [&] { return varied_states(spaces, memory_size_); };
  // A layer that starts at zero would hide the layers before it.
  const Tensor weights = initial_ + 0.1 * at::linspace(1, 1000, initial_.numel()).sin();
  const ModuleHandle module = make_at(weights);
  const Tensor all = checked(module.forward(rows()), role);
  const auto after = tensors_of(*module.module);
  for (size_t i = 0; i < entries_.size(); ++i) {
    if (after.at(i).second.allclose(value_of(entries_[i], weights), 0, 0, /*equal_nan=*/true))
      continue;
    throw InputError(concat(role, "'s module changes ", entries_[i].name,
                            " in its forward pass, so a step's effect could not be measured. Put "
                            "that layer in eval mode, or remove it"));
  }
  reach_ = all.slice(1, 0, outputs_).nan_to_num(0, 0, 0).abs().max().item<double>();
  const double tolerance = 1e-4 * reach_;
  const auto agree = [&](const ModuleHandle::Result& result, const Tensor& b) {
    const Tensor a = memory_size_ > 0 ? at::cat({result.first, result.second}, 1) : result.first;
    return a.allclose(b, 1e-4, tolerance, /*equal_nan=*/true);
  };
  if (!agree(module.forward(rows()), all) || !agree(bind(weights)(rows()), all)) {
    throw InputError(concat(
        role,
        "'s module gives different outputs for the same row and weights, so a step's effect could "
        "not be measured. Remove dropout and any state that lasts between calls, and register "
        "every tensor that it uses. ",
        kRecurrentForm));
  }
  // Both halves, since a recurrent layer's rows depend only on those before them.
  for (const int64_t start : {int64_t{0}, kRows / 2}) {
    if (agree(bind(weights)(rows().slice(start, start + kRows / 2)),
              all.narrow(0, start, kRows / 2)))
      continue;
    throw InputError(concat(
        role,
        "'s module gives different outputs for the same row beside other rows, which are unrelated "
        "steps. Remove batch normalisation, and any recurrent or attention layer that runs across "
        "the batch. ",
        kRecurrentForm));
  }
}

Tensor FlatModule::value_of(const Entry& entry, const Tensor& weights) {
  if (entry.fixed.defined()) return entry.fixed.beside(weights);
  return weights.narrow(0, entry.offset, c10::multiply_integers(entry.shape)).view(entry.shape);
}

ModuleHandle FlatModule::make_at(const Tensor& weights) const {
  ModuleHandle copy = make_(inputs_, outputs_);
  const auto tensors = tensors_of(*copy.module);
  for (size_t i = 0; i < entries_.size(); ++i) {
    const Tensor& own = tensors.at(i).second;
    own.set_requires_grad(false);
    if (own.device() != weights.device()) {
      // As set_data does, which refuses devices that LibTorch itself does not ship.
      own.unsafeGetTensorImpl()->shallow_copy_from(
          at::empty(own.sizes(), own.options().device(weights.device())).getIntrusivePtr());
    }
    own.copy_(value_of(entries_[i], weights));
  }
  return copy;
}

std::function<ModuleHandle::Result(const States&)> FlatModule::bind(const Tensor& weights) const {
  if (memory_size_ == 0) return make_at(weights).forward;
  return std::bind_front(unroll, make_at(weights));
}

void FlatModule::observe(const Tensor& weights, const States& states, const Context& context) {
  if (!observes_) return;
  const at::NoGradGuard no_graph;
  const ModuleHandle module = make_at(weights);
  module.observe(states, [&](const Tensor& local) { return context.mean_over_ranks(local); });
  const auto tensors = tensors_of(*module.module);
  for (size_t i = 0; i < entries_.size(); ++i) {
    if (!entries_[i].fixed.defined()) continue;
    entries_[i].fixed.host().copy_(tensors.at(i).second);
    entries_[i].fixed.refresh();
  }
}

void FlatModule::visit(const State& state, const Tensor& weights) const {
  for (const Entry& entry : entries_) {
    const bool is_fixed = entry.fixed.defined();
    visit_tensor(state.scope("module"), entry.name,
                 is_fixed ? entry.fixed.host() : value_of(entry, weights));
    if (is_fixed && state.loading()) entry.fixed.refresh();
  }
}

}  // namespace keel

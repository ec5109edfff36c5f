#include <ATen/ops/zeros.h>

#include <keel/cli/export/deployment.h>
#include <keel/cli/support.h>
#include <keel/core/action_mask.h>
#include <keel/core/platform/files.h>
#include <keel/core/text.h>
#include <keel/experiments/run/stored_run.h>
#include <keel/experiments/stored_critic.h>
#include <keel/python/native/bindings.h>
#include <keel/tensors/transfer.h>

namespace keel::python {
namespace {

// Packed rows, checked and normalised.
struct Observed {
  Observed(const py::object& packed, const Normalizer& normalizer, Spaces spaces, bool is_masked)
      : rows(py::len(packed)), width(std::ssize(normalizer.mean())) {
    spaces.channels.action_mask = is_masked;
    std::vector<double> raw;
    std::vector<uint8_t> given;
    unpack(packed, width, spaces, raw, images, given);
    if (!all_finite(raw)) throw InputError("an observation is NaN or infinite");
    observations.resize(raw.size());
    masks.resize(is_masked ? rows * spaces.policy_outputs() : 0);
    for (int64_t row = 0; row < rows; ++row) {
      normalizer.apply(row_of(raw, row), row_of(observations, row));
      if (!is_masked) continue;
      if (const std::string fault = mask_fault(spaces, row_of(given, row)); !fault.empty())
        throw InputError(rows > 1 ? concat("in row ", row, ", ", fault) : fault);
      pad_mask(spaces, row_of(given, row), row_of(masks, row));
    }
  }

  template <typename Value>
  std::span<Value> row_of(std::vector<Value>& all, int64_t row) const {
    return std::span(all).subspan(row * all.size() / rows, all.size() / rows);
  }

  [[nodiscard]] States states(const Spaces& spaces) const {
    return {.observations = upload(observations, at::kCPU).view({rows, width}),
            .times = at::zeros({rows}),
            .images = split_images(images, spaces.channels.images),
            .action_mask =
                masks.empty() ? Tensor() : upload(masks, at::kCPU).view({rows, -1}).to(at::kBool)};
  }

  int64_t rows;
  int64_t width;
  std::vector<float> observations;
  std::vector<uint8_t> images;
  std::vector<uint8_t> masks;
};

template <typename Function>
auto as_guest(const Function& function) {
  return without_gil([&] {
    const GuestScope guest;
    return function();
  });
}

// For a recurrent policy, it has a row for each observation.
using Memory = py::array_t<float, py::array::c_style>;

// It updates `memory`.
Numbers act(const StoredPolicy& policy, const py::object& packed, bool is_masked, Memory& memory,
            std::optional<uint64_t> seed) {
  const std::span<float> state(memory.mutable_data(), memory.size());
  const Observed seen(packed, policy.normalizer(), policy.spaces(), is_masked);
  const int64_t size = policy.spaces().action.size();
  std::vector<float> actions(seen.rows * size);
  Random noise(seed.value_or(0), "act");
  const std::vector<Random*> streams(seen.rows, seed ? &noise : nullptr);
  if (seen.rows > 0)
    as_guest([&] {
      policy.actor().act_on_rows({seen.observations, seen.images, seen.masks, state}, streams,
                                 actions);
    });
  Numbers clipped({seen.rows, size});
  for (int64_t row = 0; row < seen.rows; ++row) {
    policy.spaces().to_task(seen.row_of(actions, row), policy.actor().units,
                            std::span(clipped.mutable_data(row), size));
  }
  return clipped;
}

// Its location and any log-std, in the task's units.
py::tuple distribution_of(const StoredPolicy& policy, const py::object& packed, bool is_masked,
                          const Memory& memory) {
  const Observed seen(packed, policy.normalizer(), policy.spaces(), is_masked);
  const Distribution result = as_guest([&] {
    States states = seen.states(policy.spaces());
    if (memory.size() > 0)
      states.memory = borrow(memory.data(), {memory.size()}).view({seen.rows, -1}).clone();
    return policy.policy().evaluate(policy.policy().parameters(), states);
  });
  const ActionUnits& units = policy.actor().units;
  if (units.scale.empty())
    return py::make_tuple(to_python(result.location()), to_optional(result.log_std()));
  const Tensor scale = upload(units.scale, at::kCPU).to(at::kFloat);
  return py::make_tuple(
      to_python(result.location().mul(scale).add(upload(units.offset, at::kCPU).to(at::kFloat))),
      to_python(result.log_std().add(scale.log())));
}

py::object critic_values(const StoredCritic& critic, const StoredPolicy& policy,
                         const py::object& packed, bool is_episode) {
  Spaces spaces = policy.spaces();
  if (spaces.channels.critic_observation_size > 0) spaces.channels.images.clear();
  const Observed seen(packed, critic.normalizer(), spaces, /*is_masked=*/false);
  return to_python(as_guest([&] { return critic.values(seen.states(spaces), is_episode); }));
}

py::dict describe(const StoredPolicy& policy) {
  using namespace py::literals;  // NOLINT(google-build-using-namespace)
  const Setting& settings = policy.config().resolved();
  const auto text = [&](const char* key) {
    return settings.find(key) != nullptr ? settings.find(key)->text : "";
  };
  const Spaces& spaces = policy.spaces();
  const Normalizer& normalizer = policy.normalizer();
  return py::dict("spaces"_a = text("env.spaces"), "size"_a = spaces.observation.size(),
                  "critic_size"_a = spaces.channels.critic_observation_size,
                  "low"_a = spaces.action.low, "high"_a = spaces.action.high,
                  "is_discrete"_a = spaces.choices > 0, "is_masked"_a = spaces.channels.action_mask,
                  "state_size"_a = policy.policy().memory_size(),
                  "is_module"_a = text("policy.type") == "module",
                  "is_raw"_a = text("policy.raw_observations") == "true",
                  "mean"_a = normalizer.mean(), "scale"_a = normalizer.scale(),
                  "clip"_a = normalizer.enabled() ? Normalizer::kClip : kInfinity);
}

void bind_checkpoint(py::module_& module) {
  py::class_<Checkpoint>(module, "Checkpoint")
      .def_readonly("config", &Checkpoint::config)
      .def("module_weights",
           [](const Checkpoint& checkpoint) {
             py::dict weights;
             for (const auto& [name, array] : checkpoint.arrays) {
               if (name.find("/module/") != std::string::npos)
                 weights[py::str(name)] = py::bytearray(array.bytes);
             }
             return weights;
           })
      .def(py::init(
          [](const std::string& bytes) { return Checkpoint::decode(bytes, "a pickled policy"); }))
      .def("encode", [](const Checkpoint& checkpoint) { return py::bytes(checkpoint.encode()); });
  module.def("find_checkpoint", [](const std::string& source) {
    auto [file, checkpoint] = find_checkpoint(source);
    return std::pair(absolute(file).string(), std::move(checkpoint));
  });
}

}  // namespace

void bind_policy(py::module_& module) {
  bind_checkpoint(module);
  Bound<StoredPolicy>(module, "StoredPolicy")
      .def(py::init(
          [](const Registry& registry, const Checkpoint& checkpoint, const std::string& file) {
            return as_guest([&] {
              return StoredPolicy::open(checkpoint, file, {"threads=1"}, registry).release();
            });
          }))
      .def("load", [](StoredPolicy& policy,
                      const Checkpoint& checkpoint) { as_guest([&] { policy.load(checkpoint); }); })
      .def("describe", describe)
      .def("parameters",
           [](const StoredPolicy& policy) {
             return to_python(policy.policy().parameters().detach());
           })
      .def("act", act)
      .def("distribution", distribution_of)
      .def("to_onnx", [](const StoredPolicy& policy) {
        return py::bytes(as_guest([&] { return to_onnx(deployment_of(policy)); }));
      });
  Bound<StoredCritic>(module, "StoredCritic")
      .def(py::init([](const StoredPolicy& policy, const Checkpoint& checkpoint) {
             return as_guest([&] { return new StoredCritic(policy, checkpoint); });
           }),
           py::keep_alive<1, 2>())
      .def("load", [](StoredCritic& critic,
                      const Checkpoint& checkpoint) { as_guest([&] { critic.load(checkpoint); }); })
      .def("values", critic_values);
  module.def("write_output", [](const std::string& file, const std::string& bytes) {
    require_output_file(file);
    write_atomically(file, bytes);
  });
}

}  // namespace keel::python

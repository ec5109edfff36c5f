#include <keel/core/errors.h>
#include <keel/core/text.h>
#include <keel/policies/module_policy.h>
#include <keel/python/native/bindings.h>
#include <keel/value_functions/module_value_function.h>

namespace keel::python {
namespace {

// A C++ module with copies of a Python module's tensors, on which it calls that module's forward.
class PythonModule : public torch::nn::Module {
 public:
  PythonModule(SharedObject network, bool is_raw) : network_(std::move(network)), is_raw_(is_raw) {
    const py::gil_scoped_acquire gil;
    const at::NoGradGuard no_graph;
    for (const auto& [name, tensor, is_trained] :
         network_->attr("initial").cast<std::vector<std::tuple<std::string, py::object, bool>>>()) {
      // A name cannot have a dot, except where it stands for a submodule.
      tensors_.push_back(
          register_parameter(replace_all(name, ".", "/"), to_tensor(tensor).clone(), is_trained));
    }
  }

  Tensor forward(const Tensor& inputs) { return forward_states({inputs}).first; }

  ModuleHandle::Result forward_states(const States& states) {
    const py::gil_scoped_acquire gil;
    const py::tuple both = call(*network_, "forward", to_list(tensors_), inputs(states));
    return {to_tensor(both[0]), both[1].is_none() ? Tensor() : to_tensor(both[1])};
  }

  void observe(const States& states, const std::function<Tensor(const Tensor&)>& mean) {
    const py::gil_scoped_acquire gil;
    const py::cpp_function in_python(
        [&](const py::object& local) { return to_python(mean(to_tensor(local))); });
    call(*network_, "observe", to_list(tensors_), inputs(states), in_python);
  }

 private:
  [[nodiscard]] py::tuple inputs(const States& states) const {
    return py::make_tuple(to_python(states.observations), to_list(states.images), is_raw_,
                          to_optional(states.memory));
  }

  SharedObject network_;
  bool is_raw_;
  std::vector<Tensor> tensors_;
};

ModuleMaker maker_of(const SharedObject& network, const std::string& argument, bool is_raw) {
  const bool is_missing = network->is_none();
  const int64_t state_size = is_missing ? 0 : network->attr("state_size").cast<int64_t>();
  return [=](int64_t, int64_t) {
    if (is_missing)
      throw InputError(concat(
          "this run's ", argument,
          " is a torch.nn.Module, which only its program has; there, pass it as ", argument, "="));
    const auto module = std::make_shared<PythonModule>(network, is_raw);
    ModuleHandle handle(module);
    handle.state_size = state_size;
    handle.forward = std::bind_front(&PythonModule::forward_states, module);
    handle.observe = std::bind_front(&PythonModule::observe, module);
    return handle;
  };
}

template <typename Factory>
auto reading(const SharedObject& network, const std::string& argument) {
  return [=](OptionReader& reader) {
    Factory factory = Factory{.make = {}, .raw_observations = true}(reader);
    const py::gil_scoped_acquire gil;
    factory.make = maker_of(network, argument, factory.raw_observations);
    return factory;
  };
}

}  // namespace

void add_python_networks(Registry& registry, const SharedObject& policy,
                         const SharedObject& value_function) {
  const std::string help = "A torch.nn.Module, given in Python";
  registry.add_policy("module", help, reading<ModulePolicyFactory>(policy, "policy"));
  registry.add_value_function(
      "module", help, reading<ModuleValueFunctionFactory>(value_function, "value_function"));
}

}  // namespace keel::python

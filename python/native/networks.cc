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
  explicit PythonModule(Held network) : network_(std::move(network)) {
    const py::gil_scoped_acquire gil;
    const at::NoGradGuard no_graph;
    for (const auto& [name, tensor, is_trained] :
         network_->attr("initial").cast<std::vector<std::tuple<std::string, py::object, bool>>>()) {
      // A name cannot have a dot, except where it stands for a submodule.
      tensors_.push_back(
          register_parameter(replace_all(name, ".", "/"), to_tensor(tensor).clone(), is_trained));
    }
  }

  Tensor forward(const Tensor& inputs) {
    const py::gil_scoped_acquire gil;
    py::list tensors;
    for (const Tensor& tensor : tensors_) tensors.append(to_python(tensor));
    return to_tensor(network_->attr("forward")(tensors, to_python(inputs)));
  }

 private:
  Held network_;
  std::vector<Tensor> tensors_;
};

ModuleMaker maker_of(const Held& network, const std::string& argument) {
  return [network, argument, is_missing = network->is_none()](int64_t, int64_t) {
    if (is_missing)
      throw InputError(concat(
          "this run's ", argument,
          " is a torch.nn.Module, which only its program has; there, pass it as ", argument, "="));
    return std::make_shared<PythonModule>(network);
  };
}

}  // namespace

void add_python_networks(Registry& registry, const Held& policy, const Held& value_function) {
  registry.add_policy("module", "A torch.nn.Module, given in Python",
                      module_policy(maker_of(policy, "policy")));
  registry.add_value_function("module", "A torch.nn.Module, given in Python",
                              module_value_function(maker_of(value_function, "value_function")));
}

}  // namespace keel::python

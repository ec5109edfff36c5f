#pragma once

#include <pybind11/numpy.h>
#include <pybind11/stl.h>
#include <torch/csrc/autograd/python_variable.h>

#include <keel/core/errors.h>
#include <keel/experiments/registry.h>

// The extension module keel._core. python/keel/_core.pyi describes it from Python's side.
namespace keel::python {

namespace py = pybind11;

/// A Python object that C++ may copy and destroy on any thread. Using it needs the GIL.
using SharedObject = std::shared_ptr<py::object>;

inline SharedObject share(py::object object) {
  return {new py::object(std::move(object)), [](const py::object* shared) {
            const py::gil_scoped_acquire gil;
            delete shared;
          }};
}

inline py::object to_python(const Tensor& tensor) {
  return py::reinterpret_steal<py::object>(THPVariable_Wrap(tensor));
}

inline Tensor to_tensor(const py::handle& object) {
  if (!THPVariable_Check(object.ptr()))
    throw py::type_error("expected a tensor, but got " +
                         py::repr(py::type::of(object)).cast<std::string>());
  return THPVariable_Unpack(object.ptr());
}

/// None for an undefined tensor.
inline py::object to_optional(const Tensor& tensor) {
  return tensor.defined() ? to_python(tensor) : py::none();
}

inline py::list to_list(const std::vector<Tensor>& tensors) {
  py::list list;
  for (const Tensor& tensor : tensors) list.append(to_python(tensor));
  return list;
}

/// A config's value as Python has it.
py::object to_value(const Setting& setting);

using Words = std::vector<std::string>;
using Released = py::call_guard<py::gil_scoped_release>;
using Numbers = py::array_t<double, py::array::c_style | py::array::forcecast>;

template <typename Function>
auto without_gil(const Function& function) {
  const py::gil_scoped_release released;
  return function();
}

/// For a class whose threads may be waiting for the GIL.
template <typename Type>
struct DeleteWithoutGil {
  void operator()(Type* object) const {
    const py::gil_scoped_release released;
    delete object;
  }
};
template <typename Type>
using Bound = py::class_<Type, std::unique_ptr<Type, DeleteWithoutGil<Type>>>;

/// Takes apart the rows of a keel._packing.Packing.
void unpack(const py::handle& packed, int64_t numbers, const Spaces& spaces,
            std::vector<double>& observations, std::vector<uint8_t>& images,
            std::vector<uint8_t>& masks);

inline py::dict to_dict(const Metrics& metrics) {
  py::dict values;
  for (const auto& [name, value] : metrics) values[py::str(name)] = value;
  return values;
}

/// Calls a method, whose tensors are not Keel's own. The package's own InputError and RefusedBatch
/// become Keel's.
template <typename... Arguments>
py::object call(const py::object& object, const char* method, const Arguments&... arguments) try {
  const MemoryAccount::Scope users(nullptr);
  return object.attr(method)(arguments...);
} catch (const py::error_already_set& error) {
  const py::module_ errors = py::module_::import("keel._errors");
  if (error.matches(errors.attr("RefusedBatch")))
    throw RefusedBatch(py::str(error.value()).cast<std::string>());
  if (!error.matches(errors.attr("InputError"))) throw;
  throw InputError(py::str(error.value()).cast<std::string>());
}

/// Adds the task families gym:, envpool: and python:. `tasks` is a keel._tasks.Tasks.
void add_python_tasks(Registry& registry, const SharedObject& tasks);
/// Adds the family tensors:, whose one task is the simulator that `tasks` was given.
void add_tensor_tasks(Registry& registry, const SharedObject& tasks);
/// The spaces that a Python task's JSON `text` describes. It adds their images to `channels`.
Spaces flat_spaces(const py::object& tasks, const std::string& text, Channels& channels);
/// Adds the policy and value function `module`. Each is a keel._networks.Network, or None.
void add_python_networks(Registry& registry, const SharedObject& policy,
                         const SharedObject& value_function);
/// Adds the algorithm `python`. `maker` is a keel._algorithm.Maker, or None.
void add_python_algorithm(Registry& registry, const SharedObject& maker);
/// `make` takes a device and the memory options, and returns a keel._memory.host.HostGuard or None.
void add_host_guard(Registry& registry, const SharedObject& make);

void use_torch_cuda_graphs();
void bind_training(py::module_& module);
void bind_policy(py::module_& module);
void bind_evaluation(py::module_& module);
void bind_algorithm(py::module_& module);
void bind_pieces(py::module_& module);
void bind_memory(py::module_& module);
void bind_object_tree(py::module_& module);

}  // namespace keel::python

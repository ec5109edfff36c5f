#include <mutex>

#include <keel/core/errors.h>
#include <keel/core/failure.h>
#include <keel/core/warnings.h>
#include <keel/python/native/bindings.h>

namespace keel::python {
namespace {

// An exception from a user's Python code may lie inside one that the run loop added its epoch to.
bool restore_python_error(const std::exception& error) {
  try {
    std::rethrow_if_nested(error);
  } catch (py::error_already_set& original) {
    original.restore();
    return true;
  } catch (const std::exception& inner) {
    return restore_python_error(inner);
  }
  return false;
}

void set_error(const char* kind, const std::exception& error) {
  if (restore_python_error(error)) return;
  PyErr_Clear();  // Autograd's engine leaves the cause set, which is now in the message.
  PyErr_SetString(py::module_::import("keel._errors").attr(kind).ptr(), cause_of(error).c_str());
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): pybind11 fixes the signature.
void translate(std::exception_ptr thrown) {
  try {
    if (thrown) std::rethrow_exception(thrown);
  } catch (const InputError& error) {
    set_error("InputError", error);
  } catch (const MemoryError& error) {
    set_error("MemoryGrew", error);
  } catch (const RefusedBatch& error) {
    set_error("RefusedBatch", error);
  } catch (const Error& error) {
    set_error("Error", error);
  } catch (const c10::Error& error) {
    set_error("Error", error);
  }
}

// Warnings wait until a call has returned, since a filter may turn one into an exception.
void bind_warnings(py::module_& module) {
  static std::mutex mutex;
  static std::vector<std::string> waiting;
  on_warning([](const std::string& message) {
    const std::lock_guard lock(mutex);
    waiting.push_back(message);
  });
  module.def("take_warnings", [] {
    const std::lock_guard lock(mutex);
    return std::exchange(waiting, {});
  });
}

}  // namespace
}  // namespace keel::python

PYBIND11_MODULE(_core, module) {
  pybind11::register_local_exception_translator(keel::python::translate);
  keel::python::use_torch_cuda_graphs();
  keel::python::bind_warnings(module);
  keel::python::bind_training(module);
  keel::python::bind_policy(module);
  keel::python::bind_evaluation(module);
  keel::python::bind_algorithm(module);
  keel::python::bind_pieces(module);
  keel::python::bind_memory(module);
  keel::python::bind_object_tree(module);
}

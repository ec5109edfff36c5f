#include <keel/memory/guard.h>
#include <keel/optimizers/conjugate_gradients.h>
#include <keel/optimizers/hessian_vector_product.h>
#include <keel/python/native/bindings.h>

namespace keel::python {
namespace {

// Autograd's engine refuses a caller that holds the GIL, so all of these release it.
HessianVectorProduct make_hessian(const py::function& function, const py::list& parameters) {
  std::vector<Tensor> tensors;
  for (const py::handle& parameter : parameters) tensors.push_back(to_tensor(parameter));
  const py::gil_scoped_release released;
  return {[&] {
            const py::gil_scoped_acquire gil;
            return to_tensor(function());
          },
          tensors};
}

py::object multiply(const HessianVectorProduct& hessian, const py::object& vector) {
  Tensor product = to_tensor(vector);
  {
    const py::gil_scoped_release released;
    product = hessian(product);
  }
  return to_python(product);
}

py::tuple solve(const py::function& product, const py::object& target, int iterations,
                double damping, double tolerance) {
  const Tensor b = to_tensor(target);
  CgSummary summary;
  {
    const py::gil_scoped_release released;
    summary = conjugate_gradients(
        [&](const Tensor& vector) {
          const py::gil_scoped_acquire gil;
          return to_tensor(product(to_python(vector)));
        },
        b, {iterations, damping, tolerance});
  }
  return py::make_tuple(to_python(summary.solution), summary.curvature, summary.residual,
                        summary.iterations, summary.non_positive_curvature);
}

MemoryGuard make_guard(const std::string& device, const std::string& check,
                       const std::string& heap) {
  Setting settings;
  settings.set("check", Setting::of(check));
  settings.set("heap", Setting::of(heap));
  MemoryOptions options;
  OptionReader::read(settings, [&](OptionReader& reader) { options.declare(reader); });
  return MemoryGuard(c10::Device(device), options);
}

py::tuple end_epoch(MemoryGuard& guard, int64_t epoch) {
  std::vector<std::tuple<std::string, bool, bool>> alarms;
  guard.on_alarm([&](const MemoryAlarm& alarm) {
    alarms.emplace_back(alarm.message, alarm.fatal, alarm.is_about_heap());
  });
  const Metrics metrics = guard.end_epoch(epoch);
  guard.on_alarm({});
  return py::make_tuple(to_dict(metrics), alarms);
}

}  // namespace

void bind_pieces(py::module_& module) {
  py::class_<HessianVectorProduct>(module, "HessianVectorProduct")
      .def(py::init(&make_hessian))
      .def("multiply", multiply)
      .def("release", &HessianVectorProduct::release);
  module.def("conjugate_gradients", solve);
  py::class_<MemoryGuard>(module, "MemoryGuard")
      .def(py::init(&make_guard))
      .def("end_epoch", end_epoch)
      .def("summary", [](const MemoryGuard& guard) {
        return "memory: " + guard.tensor_summary() + "\nheap: " + guard.heap_summary();
      });
}

}  // namespace keel::python

#include <keel/optimizers/conjugate_gradients.h>
#include <keel/optimizers/hessian_vector_product.h>
#include <keel/optimizers/trust_region.h>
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
                double damping, double tolerance, std::optional<double> max_curvature) {
  const Tensor b = to_tensor(target);
  CgSummary summary;
  {
    const py::gil_scoped_release released;
    summary = conjugate_gradients(
        [&](const Tensor& vector) {
          const py::gil_scoped_acquire gil;
          return to_tensor(product(to_python(vector)));
        },
        b, {iterations, damping, tolerance, max_curvature});
  }
  return py::make_tuple(to_python(summary.solution), summary.curvature, summary.residual,
                        summary.iterations, summary.non_positive_curvature);
}

py::tuple search(const py::object& parameters, const py::object& solution, double curvature,
                 double max_kl, const py::function& measure, int trials, double shrink) {
  const auto in_python = [&](const Tensor& candidate) {
    const auto [improvement, kl] = measure(to_python(candidate)).cast<std::pair<double, double>>();
    return Trial{improvement, kl};
  };
  const StepSummary step =
      line_search(to_tensor(parameters), {to_tensor(solution).detach(), curvature}, max_kl,
                  in_python, {trials, shrink});
  return py::make_tuple(step.accepted, step.backtracks, step.trial.improvement, step.trial.kl);
}

}  // namespace

void bind_pieces(py::module_& module) {
  py::class_<HessianVectorProduct>(module, "HessianVectorProduct")
      .def(py::init(&make_hessian))
      .def("multiply", multiply)
      .def("release", &HessianVectorProduct::release);
  module.def("conjugate_gradients", solve);
  module.def("line_search", search);
}

}  // namespace keel::python

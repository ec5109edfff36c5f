#include <keel/python/native/bindings.h>
#include <keel/tensors/device_graph.h>

namespace keel::python {
namespace {

// torch.cuda.CUDAGraph, for which the build needs none of CUDA's headers.
class PythonCudaGraph : public DeviceGraph {
 public:
  PythonCudaGraph() {
    const py::gil_scoped_acquire gil;
    graph_ = share(py::module_::import("torch.cuda").attr("CUDAGraph")());
  }

  void begin_capture() override {
    const py::gil_scoped_acquire gil;
    py::module_::import("gc").attr("collect")();  // An old graph must not be freed in a capture.
    graph_->attr("capture_begin")(py::arg("capture_error_mode") = "thread_local");
  }
  void end_capture() override {
    const py::gil_scoped_acquire gil;
    graph_->attr("capture_end")();
  }
  void replay() override {
    const py::gil_scoped_acquire gil;
    graph_->attr("replay")();
  }

 private:
  SharedObject graph_;
};

}  // namespace

void use_torch_cuda_graphs() {
  DeviceGraph::maker(c10::kCUDA) = [] { return std::make_unique<PythonCudaGraph>(); };
}

}  // namespace keel::python

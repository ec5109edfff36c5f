#include <keel/tensors/device_graph.h>

#include <map>

#ifdef KEEL_HAVE_CUDA_HEADERS
#include <ATen/cuda/CUDAGraph.h>
#endif

namespace keel {
namespace {

#ifdef KEEL_HAVE_CUDA_HEADERS
class CudaGraph : public DeviceGraph {
 public:
  // The program's other threads may go on using the GPU.
  void begin_capture() override { graph_.capture_begin({0, 0}, cudaStreamCaptureModeThreadLocal); }
  void end_capture() override { graph_.capture_end(); }
  void replay() override { graph_.replay(); }

 private:
  at::cuda::CUDAGraph graph_;
};
#endif

}  // namespace

DeviceGraph::Maker& DeviceGraph::maker(c10::DeviceType type) {
  static std::map<c10::DeviceType, Maker> makers = {
#ifdef KEEL_HAVE_CUDA_HEADERS
      {c10::kCUDA, [] { return std::make_unique<CudaGraph>(); }}
#endif
  };
  return makers[type];
}

}  // namespace keel

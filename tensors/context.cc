#include <keel/tensors/context.h>

#include <keel/core/errors.h>
#include <keel/core/text.h>

namespace keel {
namespace {

std::string stored_type(const Tensor& tensor, std::string_view name) {
  if (tensor.scalar_type() == at::kFloat) return "F32";
  if (tensor.scalar_type() == at::kDouble) return "F64";
  if (tensor.scalar_type() == at::kLong) return "I64";
  if (tensor.scalar_type() == at::kInt) return "I32";
  if (tensor.scalar_type() == at::kByte) return "U8";
  throw Error(concat("cannot save ", name, ": it is not float32, float64, int32, int64 or uint8"));
}

}  // namespace

Tensor Context::mean_over_ranks(const Tensor& local) const {
  if (ranks.size() == 1) return local;
  const Tensor sum = local.detach().cpu().contiguous().div(ranks.size());
  if (sum.scalar_type() == at::kDouble) {
    ranks.sum(std::span(sum.data_ptr<double>(), sum.numel()));
  } else {
    ranks.sum(std::span(sum.data_ptr<float>(), sum.numel()));
  }
  return sum.to(local.device());
}

void visit_tensor(const State& state, std::string_view name, const Tensor& tensor) {
  const Tensor host = tensor.detach().cpu().contiguous();
  state.add_bytes(name, stored_type(host, name), host.sizes().vec(),
                  {static_cast<std::byte*>(host.data_ptr()), host.nbytes()});
  if (state.loading()) tensor.detach().copy_(host);
}

}  // namespace keel

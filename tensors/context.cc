#include <keel/tensors/context.h>

#include <map>

#include <keel/core/errors.h>
#include <keel/core/text.h>

namespace keel {
namespace {

std::string stored_type(const Tensor& tensor, std::string_view name) {
  static const std::map<at::ScalarType, std::string> kNames = {
      {at::kDouble, "F64"}, {at::kFloat, "F32"}, {at::kHalf, "F16"},  {at::kBFloat16, "BF16"},
      {at::kLong, "I64"},   {at::kInt, "I32"},   {at::kShort, "I16"}, {at::kChar, "I8"},
      {at::kByte, "U8"},    {at::kBool, "BOOL"}};
  if (const auto found = kNames.find(tensor.scalar_type()); found != kNames.end())
    return found->second;
  throw Error(concat("cannot save ", name, ": a checkpoint holds no ",
                     c10::toString(tensor.scalar_type())));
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

#include <keel/tensors/guest.h>

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Parallel.h>

#include <array>
#include <cmath>

#include <keel/core/errors.h>
#include <keel/tensors/device.h>

namespace keel {
namespace {

at::CPUGeneratorImpl& default_generator() {
  return *at::detail::getDefaultCPUGenerator().get<at::CPUGeneratorImpl>();
}

}  // namespace

GeneratorState GeneratorState::current() {
  at::CPUGeneratorImpl& generator = default_generator();
  const std::lock_guard lock(generator.mutex_);
  return {generator.engine(), generator.next_float_normal_sample(),
          generator.next_double_normal_sample()};
}

void GeneratorState::install() const {
  at::CPUGeneratorImpl& generator = default_generator();
  const std::lock_guard lock(generator.mutex_);
  generator.set_engine(engine);
  generator.set_next_float_normal_sample(spare_float);
  generator.set_next_double_normal_sample(spare_double);
}

void GeneratorState::visit(const State& state) {
  at::mt19937_data_pod data = engine.data();
  std::array<double, 2> spares = {spare_float.value_or(NAN), spare_double.value_or(NAN)};
  state.add("words", data.state_);
  state.add("left", data.left_);
  state.add("next", data.next_);
  state.add("spares", spares);
  if (!state.loading()) return;
  if (data.left_ < 1 || data.next_ + static_cast<size_t>(data.left_) > data.state_.size() + 1)
    throw InputError("the checkpoint's generator is not in a possible state");
  engine.set_data(data);
  spare_float = std::isnan(spares[0]) ? std::nullopt : std::optional<float>(spares[0]);
  spare_double = std::isnan(spares[1]) ? std::nullopt : std::optional(spares[1]);
}

bool GeneratorState::is_at(const GeneratorState& other) const {
  return engine.data().left_ == other.engine.data().left_ &&
         engine.data().state_ == other.engine.data().state_ && spare_float == other.spare_float &&
         spare_double == other.spare_double;
}

GuestScope::GuestScope(GeneratorState* own) : own_(own), hosts_threads_(at::get_num_threads()) {
  use_one_tensor_thread();
  c10::set_default_dtype(caffe2::TypeMeta::Make<float>());
  if (own_ != nullptr) own_->install();
}

GuestScope::~GuestScope() {
  if (own_ != nullptr) *own_ = GeneratorState::current();
  hosts_generator_.install();
  c10::set_default_dtype(hosts_type_);
  if (hosts_threads_ != 1) at::set_num_threads(hosts_threads_);
}

}  // namespace keel

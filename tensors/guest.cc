#include <keel/tensors/guest.h>

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Parallel.h>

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

#include <keel/nn/layout.h>

#include <ATen/ops/empty.h>

#include <algorithm>

namespace keel {
namespace {

Tensor zero_floats(int64_t count) {
  Tensor tensor = at::empty({count}, at::kFloat);
  std::fill_n(tensor.data_ptr<float>(), count, 0.F);  // It spares at::zeros its dispatches.
  return tensor;
}

void copy_transposed(const float* source, int64_t source_step, float* target, int64_t target_step,
                     int64_t source_rows, int64_t source_columns) {
  for (int64_t j = 0; j < source_columns; ++j) {
#pragma GCC unroll 8
    for (int64_t i = 0; i < source_rows; ++i)
      target[j * target_step + i] = source[i * source_step + j];
  }
}

}  // namespace

void copy_rows(const float* source, int64_t source_step, float* target, int64_t target_step,
               int64_t rows, int64_t columns) {
  if (source_step == columns && target_step == columns) {
    std::copy_n(source, rows * columns, target);
    return;
  }
  for (int64_t row = 0; row < rows; ++row) {
    std::copy_n(source + row * source_step, columns, target + row * target_step);
  }
}

Layout::Layout(const std::vector<int64_t>& widths) {
  for (size_t i = 1; i < widths.size(); ++i) {
    const bool is_last = i + 1 == widths.size();
    Layer& layer = is_last ? last : hidden.emplace_back();
    layer.inputs = widths[i - 1];
    layer.outputs = widths[i];
    layer.input_width = i == 1 && !is_last ? layer.inputs : padded(layer.inputs);
    layer.width = padded(layer.outputs);
    layer.flat = flat_size;
    layer.matrix = packed_size;
    layer.bias =
        layer.matrix + (is_last ? layer.outputs * layer.input_width : layer.inputs * layer.width);
    flat_size += (layer.inputs + 1) * layer.outputs;
    packed_size = layer.bias + layer.width;
  }
}

Tensor Layout::pack(const Tensor& flat) const {
  TORCH_CHECK(flat.numel() == flat_size && flat.is_cpu(), "expected ", flat_size,
              " weights on the CPU");
  const Tensor dense = flat.contiguous();
  const float* const source = dense.const_data_ptr<float>();
  Tensor packed = zero_floats(packed_size);
  auto* const target = packed.data_ptr<float>();
  for (const Layer& layer : hidden) {  // A bias is one more row of its matrix.
    copy_rows(source + layer.flat, layer.outputs, target + layer.matrix, layer.width,
              layer.inputs + 1, layer.outputs);
  }
  copy_transposed(source + last.flat, last.outputs, target + last.matrix, last.input_width,
                  last.inputs, last.outputs);
  std::copy_n(source + flat_size - last.outputs, last.outputs, target + last.bias);
  return packed;
}

Tensor Layout::unpack(const float* packed) const {
  Tensor flat = at::empty({flat_size}, at::kFloat);
  auto* const target = flat.data_ptr<float>();
  for (const Layer& layer : hidden) {
    copy_rows(packed + layer.matrix, layer.width, target + layer.flat, layer.outputs,
              layer.inputs + 1, layer.outputs);
  }
  copy_transposed(packed + last.matrix, last.input_width, target + last.flat, last.outputs,
                  last.outputs, last.inputs);
  std::copy_n(packed + last.bias, last.outputs, target + flat_size - last.outputs);
  return flat;
}

std::vector<Tensor> Layout::transpose_hidden(const float* packed) const {
  std::vector<Tensor> matrices(hidden.size());
  for (size_t i = 1; i < hidden.size(); ++i) {
    const Layer& layer = hidden[i];
    matrices[i] = zero_floats(layer.outputs * layer.input_width);
    copy_transposed(packed + layer.matrix, layer.width, matrices[i].data_ptr<float>(),
                    layer.input_width, layer.inputs, layer.outputs);
  }
  return matrices;
}

}  // namespace keel

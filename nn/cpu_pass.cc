#include <keel/nn/cpu_pass.h>

#include <ATen/ops/empty.h>

#include <algorithm>

namespace keel {
namespace {

// A tile of rows goes through every layer while it is still in the first-level cache.
constexpr int64_t kTileRows = 64;

Tensor floats(at::IntArrayRef shape) { return at::empty(shape, at::kFloat); }

// Copies `columns` of each row, and fills the rest of a longer target row with zeros.
void copy_rows(const float* source, int64_t source_step, float* target, int64_t target_step,
               int64_t rows, int64_t columns) {
  if (target_step > columns) std::fill_n(target, rows * target_step, 0.F);
  for (int64_t row = 0; row < rows; ++row) {
    if (columns == 1) {  // Value functions and one-motor tasks, where a call a row would dominate.
      target[row * target_step] = source[row * source_step];
    } else {
      std::copy_n(source + row * source_step, columns, target + row * target_step);
    }
  }
}

class CpuPass : public MlpPass {
 public:
  CpuPass(const Mlp& mlp, const Tensor& weights, const Tensor& inputs, ThreadPool& pool,
          const Kernels& kernels)
      : pool_(pool),
        kernels_(kernels),
        activation_(mlp.activation()),
        rows_(inputs.size(0)),
        size_(mlp.size()),
        inputs_(inputs.contiguous()) {
    TORCH_CHECK(inputs.dim() == 2 && inputs.size(1) == mlp.widths().front() && inputs.is_cpu(),
                "the network takes [rows, ", mlp.widths().front(), "] inputs on the CPU");
    allocate(mlp.widths());
    weights_ = pack(weights);
    output_ = floats({rows_, layers_.back().outputs});
    for_each_tile([this](const Tile& tile) { forward(tile); });
  }

  [[nodiscard]] const Tensor& output() const override { return output_; }

  [[nodiscard]] Tensor jacobian_times(const Tensor& direction) const override {
    const Tensor changes = pack(direction);
    Tensor result = floats(output_.sizes());
    for_each_tile([&](const Tile& tile) { push_forward(tile, data(changes), data(result)); });
    return result;
  }

  [[nodiscard]] Tensor transposed_jacobian_times(const Tensor& sensitivity) const override {
    TORCH_CHECK(sensitivity.sizes() == output_.sizes() && sensitivity.is_cpu(),
                "expected a CPU tensor shaped like the output");
    const Tensor dense = sensitivity.contiguous();
    const Tensor transposed = transpose_weights();
    const Tensor partial_sums = floats({shard_count(rows_), packed_size_});
    for_each_tile([&](const Tile& tile) {
      pull_back(tile, data(dense), data(transposed),
                data(partial_sums) + tile.shard * packed_size_);
    });
    return add_up(partial_sums);
  }

 private:
  struct Layer {
    int64_t inputs;
    int64_t outputs;
    int64_t width;       // `outputs`, padded.
    int64_t flat;        // Where it starts in the flat weights,
    int64_t packed;      // in the padded weights,
    int64_t transposed;  // and in the transposed ones.
    float* input;        // Its input for every row,
    int64_t input_step;  // and the length of those rows.

    [[nodiscard]] int64_t bias() const { return packed + inputs * width; }
  };

  struct Tile {
    int64_t shard;
    bool first_of_shard;
    int64_t row;
    int64_t rows;
    float* current;  // Two scratch matrices, which layers write in turn.
    float* other;

    [[nodiscard]] float* input(const Layer& layer) const {
      return layer.input + row * layer.input_step;
    }
  };

  static float* data(const Tensor& tensor) { return tensor.data_ptr<float>(); }

  void allocate(const std::vector<int64_t>& widths) {
    int64_t hidden_width = 0;
    for (size_t i = 1; i + 1 < widths.size(); ++i) hidden_width += padded(widths[i]);
    hidden_ = floats({rows_ * hidden_width});
    int64_t flat = 0;
    float* next_hidden = data(hidden_);
    for (size_t i = 0; i + 1 < widths.size(); ++i) {
      const Layer& layer = layers_.emplace_back(Layer{
          widths[i], widths[i + 1], padded(widths[i + 1]), flat, packed_size_, transposed_size_,
          i == 0 ? data(inputs_) : next_hidden, i == 0 ? widths[0] : padded(widths[i])});
      flat += (layer.inputs + 1) * layer.outputs;
      packed_size_ += (layer.inputs + 1) * layer.width;
      tile_size_ = std::max(tile_size_, kTileRows * layer.width);
      if (i > 0) {
        transposed_size_ += layer.outputs * layer.input_step;
        next_hidden += rows_ * layer.input_step;
      }
    }
    scratch_ = floats({shard_count(rows_), 2, tile_size_});
  }

  // Pads every row with zeros. A bias is one more row of its layer's matrix.
  [[nodiscard]] Tensor pack(const Tensor& flat) const {
    TORCH_CHECK(flat.numel() == size_ && flat.is_cpu(), "expected ", size_, " weights on the CPU");
    const Tensor dense = flat.contiguous();
    Tensor packed = floats({packed_size_});
    for (const Layer& layer : layers_) {
      copy_rows(data(dense) + layer.flat, layer.outputs, data(packed) + layer.packed, layer.width,
                layer.inputs + 1, layer.outputs);
    }
    return packed;
  }

  [[nodiscard]] Tensor transpose_weights() const {
    Tensor result = floats({transposed_size_});
    for (const Layer& layer : std::span(layers_).subspan(1)) {
      const float* const source = data(weights_) + layer.packed;
      float* target = data(result) + layer.transposed;
      for (int64_t j = 0; j < layer.outputs; ++j, target += layer.input_step) {
        for (int64_t i = 0; i < layer.inputs; ++i) target[i] = source[i * layer.width + j];
        std::fill(target + layer.inputs, target + layer.input_step, 0.F);
      }
    }
    return result;
  }

  [[nodiscard]] Tensor add_up(const Tensor& partial_sums) const {
    float* const total = data(partial_sums);
    const int64_t shards = shard_count(rows_);
    constexpr int64_t kSpan = 4096;
    pool_.for_each(shards > 1 ? (packed_size_ + kSpan - 1) / kSpan : 0, [&](int64_t span) {
      const int64_t start = span * kSpan;
      for (int64_t shard = 1; shard < shards; ++shard) {
        kernels_.accumulate(total + shard * packed_size_ + start, total + start,
                            std::min(kSpan, packed_size_ - start));
      }
    });
    Tensor flat = floats({size_});
    for (const Layer& layer : layers_) {
      copy_rows(total + layer.packed, layer.width, data(flat) + layer.flat, layer.outputs,
                layer.inputs + 1, layer.outputs);
    }
    return flat;
  }

  void for_each_tile(const std::function<void(const Tile&)>& work) const {
    const int64_t shards = shard_count(rows_);
    pool_.for_each(shards, [&](int64_t shard) {
      const int64_t begin = rows_ * shard / shards;
      const int64_t end = rows_ * (shard + 1) / shards;
      float* const scratch = data(scratch_) + 2 * shard * tile_size_;
      for (int64_t row = begin; row < end; row += kTileRows) {
        work({shard, row == begin, row, std::min(kTileRows, end - row), scratch,
              scratch + tile_size_});
      }
    });
  }

  // result = input × matrix + bias, for one layer of `packed`.
  void affine(const Tile& tile, const Layer& layer, const float* packed, float* result) const {
    kernels_.multiply({tile.rows, layer.inputs, layer.width, tile.input(layer), layer.input_step, 1,
                       packed + layer.packed, packed + layer.bias(), 0, result});
  }

  void write_output(const Tile& tile, float* output) const {
    const Layer& last = layers_.back();
    copy_rows(tile.current, last.width, output + tile.row * last.outputs, last.outputs, tile.rows,
              last.outputs);
  }

  void forward(const Tile& tile) const {
    for (size_t i = 0; i + 1 < layers_.size(); ++i) {
      float* const result = tile.input(layers_[i + 1]);
      affine(tile, layers_[i], data(weights_), result);
      kernels_.activate(activation_, result, tile.rows * layers_[i].width);
    }
    affine(tile, layers_.back(), data(weights_), tile.current);
    write_output(tile, data(output_));
  }

  void push_forward(Tile tile, const float* changes, float* result) const {
    affine(tile, layers_.front(), changes, tile.current);
    for (const Layer& layer : std::span(layers_).subspan(1)) {
      std::swap(tile.current, tile.other);
      kernels_.times_slope(activation_, tile.input(layer), tile.other,
                           tile.rows * layer.input_step);
      affine(tile, layer, changes, tile.current);
      kernels_.multiply({tile.rows, layer.inputs, layer.width, tile.other, layer.input_step, 1,
                         data(weights_) + layer.packed, tile.current, layer.width, tile.current});
    }
    write_output(tile, result);
  }

  void pull_back(Tile tile, const float* sensitivity, const float* transposed, float* sum) const {
    constexpr float kOne = 1;
    const Layer& last = layers_.back();
    copy_rows(sensitivity + tile.row * last.outputs, last.outputs, tile.current, last.width,
              tile.rows, last.outputs);
    for (size_t i = layers_.size(); i-- > 0;) {
      const Layer& layer = layers_[i];
      float* const matrix = sum + layer.packed;
      float* const bias = sum + layer.bias();
      kernels_.multiply({layer.inputs, tile.rows, layer.width, tile.input(layer), 1,
                         layer.input_step, tile.current, tile.first_of_shard ? nullptr : matrix,
                         layer.width, matrix});
      kernels_.multiply({1, tile.rows, layer.width, &kOne, 0, 0, tile.current,
                         tile.first_of_shard ? nullptr : bias, 0, bias});
      if (i == 0) break;
      kernels_.multiply({tile.rows, layer.outputs, layer.input_step, tile.current, layer.width, 1,
                         transposed + layer.transposed, nullptr, 0, tile.other});
      kernels_.times_slope(activation_, tile.input(layer), tile.other,
                           tile.rows * layer.input_step);
      std::swap(tile.current, tile.other);
    }
  }

  ThreadPool& pool_;
  const Kernels& kernels_;
  Activation activation_;
  int64_t rows_;
  int64_t size_;
  int64_t packed_size_ = 0;
  int64_t transposed_size_ = 0;
  int64_t tile_size_ = 0;
  std::vector<Layer> layers_;
  Tensor inputs_;
  Tensor weights_;
  Tensor hidden_;
  Tensor output_;
  Tensor scratch_;
};

}  // namespace

int64_t shard_count(int64_t rows) { return std::clamp<int64_t>(rows / (2 * kTileRows), 1, 32); }

std::unique_ptr<MlpPass> make_cpu_pass(const Mlp& mlp, const Tensor& weights, const Tensor& inputs,
                                       ThreadPool& pool, const Kernels& kernels) {
  return std::make_unique<CpuPass>(mlp, weights, inputs, pool, kernels);
}

}  // namespace keel

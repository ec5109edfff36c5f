#include <keel/nn/cpu_pass.h>

#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/empty.h>

#include <algorithm>

#include <keel/nn/layout.h>

namespace keel {
namespace {

// A tile of rows goes through every layer while it is still in cache.
constexpr int64_t kTileRows = 64;

Tensor floats(at::IntArrayRef shape) { return at::empty(shape, at::kFloat); }
float* data_of(const Tensor& tensor) { return tensor.data_ptr<float>(); }

class CpuPass : public MlpPass {
 public:
  CpuPass(const Mlp& mlp, const Tensor& weights, const Tensor& inputs, ThreadPool& pool,
          const Kernels& kernels)
      : pool_(pool),
        kernels_(kernels),
        activation_(mlp.activation()),
        rows_(inputs.size(0)),
        layout_(mlp.widths()),
        weights_(layout_.pack(weights)),
        output_(floats({rows_, outputs()})) {
    TORCH_CHECK(inputs.dim() == 2 && inputs.size(1) == mlp.widths().front() && inputs.is_cpu(),
                "the network takes [rows, ", mlp.widths().front(), "] inputs on the CPU");
    const Layout::Layer& last = layout_.last;
    values_.push_back(
        depth() > 0
            ? inputs.contiguous()
            : at::constant_pad_nd(inputs, {0, last.input_width - last.inputs}).contiguous());
    for (const Layout::Layer& layer : layout_.hidden) {
      values_.push_back(floats({rows_, layer.width}));
      tile_size_ = std::max(tile_size_, kTileRows * layer.width);
    }
    scratch_ = floats({shard_count(rows_), 2, tile_size_});
    for_each_tile([this](const Tile& tile) { forward(tile); });
  }

  [[nodiscard]] const Tensor& output() const override { return output_; }

  // An entry of a row's Jacobian is the derivative of one output with respect to one hidden unit's
  // input, in one row. With them a product skips the matrices between layers, which are half of its
  // work, but reads a number per output and unit instead.
  void expect_many_products() override {
    constexpr int64_t kUnitsPerOutput = 10;
    if (depth() < 2 || kUnitsPerOutput * outputs() > layout_.last.inputs) return;
    jacobians_.clear();
    for (size_t i = 0; i + 1 < depth(); ++i) {
      jacobians_.push_back(floats({rows_, outputs(), layout_.hidden[i].width}));
    }
    const std::vector<Tensor> transposed = layout_.transpose_hidden(data_of(weights_));
    for_each_tile([&](const Tile& tile) {
      for (int64_t output = 0; output < outputs(); ++output)
        find_jacobians(tile, output, transposed);
    });
  }

  [[nodiscard]] Tensor jacobian_times(const Tensor& direction) const override {
    const Tensor changes = layout_.pack(direction);
    Tensor result = floats(output_.sizes());
    for_each_tile([&](const Tile& tile) { push_forward(tile, data_of(changes), tile.of(result)); });
    return result;
  }

  [[nodiscard]] Tensor transposed_jacobian_times(const Tensor& sensitivity) const override {
    const Tensor dense = like_output(sensitivity);
    return pull_back_all([&](const Tile& tile) { return tile.of(dense); });
  }

  [[nodiscard]] Tensor gauss_newton_times(const Tensor& direction,
                                          const Tensor& diagonal) const override {
    const Tensor changes = layout_.pack(direction);
    const Tensor dense = like_output(diagonal);
    const Tensor products = floats(output_.sizes());
    return pull_back_all([&](const Tile& tile) {
      float* const own = tile.of(products);
      push_forward(tile, data_of(changes), own);
      std::transform(own, own + tile.rows * outputs(), tile.of(dense), own, std::multiplies());
      return own;
    });
  }

 private:
  struct Tile {
    int64_t shard;
    bool first_of_shard;
    int64_t row;
    int64_t rows;
    float* current;  // Two scratch matrices, which layers write in turn.
    float* other;

    [[nodiscard]] float* of(const Tensor& all) const {
      return data_of(all) + row * (all.numel() / all.size(0));
    }
  };

  static constexpr float kOne = 1;

  [[nodiscard]] size_t depth() const { return layout_.hidden.size(); }
  [[nodiscard]] int64_t outputs() const { return layout_.last.outputs; }
  [[nodiscard]] const float* last_matrix() const { return data_of(weights_) + layout_.last.matrix; }

  void for_each_tile(const std::function<void(const Tile&)>& work) const {
    const int64_t shards = shard_count(rows_);
    pool_.for_each(shards, [&](int64_t shard) {
      const int64_t begin = rows_ * shard / shards;
      const int64_t end = rows_ * (shard + 1) / shards;
      float* const scratch = data_of(scratch_) + 2 * shard * tile_size_;
      for (int64_t row = begin; row < end; row += kTileRows) {
        work({shard, row == begin, row, std::min(kTileRows, end - row), scratch,
              scratch + tile_size_});
      }
    });
  }

  [[nodiscard]] Tensor like_output(const Tensor& values) const {
    TORCH_CHECK(values.sizes() == output_.sizes() && values.is_cpu(),
                "expected a CPU tensor shaped like the output");
    return values.contiguous();
  }

  // Jᵀ u, where `sensitivity` gives a tile's rows of u.
  [[nodiscard]] Tensor pull_back_all(
      c10::function_ref<const float*(const Tile&)> sensitivity) const {
    std::vector<Tensor> transposed;
    if (jacobians_.empty()) transposed = layout_.transpose_hidden(data_of(weights_));
    const Tensor sums = floats({shard_count(rows_), layout_.packed_size});
    for_each_tile([&](const Tile& tile) {
      float* const sum = data_of(sums) + tile.shard * layout_.packed_size;
      if (tile.first_of_shard) std::fill_n(sum, layout_.packed_size, 0.F);
      pull_back(tile, sensitivity(tile), transposed, sum);
    });
    return layout_.unpack(add_up(sums));
  }

  // Adds every shard's sum to the first's, in order.
  [[nodiscard]] const float* add_up(const Tensor& sums) const {
    constexpr int64_t kSpan = 4096;
    float* const total = data_of(sums);
    const int64_t shards = sums.size(0);
    const int64_t size = layout_.packed_size;
    pool_.for_each(shards > 1 ? (size + kSpan - 1) / kSpan : 0, [&](int64_t span) {
      const int64_t start = span * kSpan;
      for (int64_t shard = 1; shard < shards; ++shard) {
        kernels_.accumulate(total + shard * size + start, total + start,
                            std::min(kSpan, size - start));
      }
    });
    return total;
  }

  // result = input × matrix + bias, for hidden layer i of `packed`.
  void hidden_affine(const Tile& tile, size_t i, const float* packed, float* result) const {
    const Layout::Layer& layer = layout_.hidden[i];
    kernels_.multiply({tile.rows, layer.inputs, layer.width, tile.of(values_[i]), layer.input_width,
                       1, packed + layer.matrix, packed + layer.bias, 0, result});
  }

  // The same for the output layer.
  void last_affine(const Tile& tile, const float* packed, float* result) const {
    const Layout::Layer& last = layout_.last;
    for (int64_t output = 0; output < outputs(); ++output) {
      for (int64_t row = 0; row < tile.rows; ++row) {
        result[row * outputs() + output] = packed[last.bias + output];
      }
    }
    kernels_.project({tile.rows, outputs(), last.input_width, packed + last.matrix, 0},
                     tile.of(values_.back()), result);
  }

  // current *= the derivative of hidden layer i's activation
  void times_derivative(const Tile& tile, size_t i) const {
    kernels_.times_derivative(activation_, tile.of(values_[i + 1]), tile.current,
                              tile.rows * layout_.hidden[i].width);
  }

  // Turns `current` from gradients at hidden layer i + 1 into gradients at layer i.
  void step_back(Tile& tile, size_t i, const std::vector<Tensor>& transposed) const {
    const Layout::Layer& above = layout_.hidden[i + 1];
    std::swap(tile.current, tile.other);
    kernels_.multiply({tile.rows, above.outputs, above.input_width, tile.other, above.width, 1,
                       data_of(transposed[i + 1]), nullptr, 0, tile.current});
    times_derivative(tile, i);
  }

  [[nodiscard]] RowJacobians jacobians(const Tile& tile, size_t i) const {
    const int64_t width = layout_.hidden[i].width;
    return {tile.rows, outputs(), width, tile.of(jacobians_[i]), outputs() * width};
  }

  void find_jacobians(Tile tile, int64_t output, const std::vector<Tensor>& transposed) const {
    const int64_t top = layout_.last.input_width;
    copy_rows(last_matrix() + output * top, 0, tile.current, top, tile.rows, top);
    times_derivative(tile, depth() - 1);
    for (size_t i = jacobians_.size(); i-- > 0;) {
      step_back(tile, i, transposed);
      const int64_t width = layout_.hidden[i].width;
      copy_rows(tile.current, width, tile.of(jacobians_[i]) + output * width, outputs() * width,
                tile.rows, width);
    }
  }

  void forward(const Tile& tile) const {
    for (size_t i = 0; i < depth(); ++i) {
      float* const result = tile.of(values_[i + 1]);
      hidden_affine(tile, i, data_of(weights_), result);
      kernels_.activate(activation_, result, tile.rows * layout_.hidden[i].width);
    }
    last_affine(tile, data_of(weights_), tile.of(output_));
  }

  void push_forward(Tile tile, const float* changes, float* result) const {
    last_affine(tile, changes, result);
    if (depth() == 0) return;
    for (size_t i = 0; i < depth(); ++i) {
      const Layout::Layer& layer = layout_.hidden[i];
      std::swap(tile.current, tile.other);
      hidden_affine(tile, i, changes, tile.current);
      if (i < jacobians_.size()) {
        kernels_.project(jacobians(tile, i), tile.current, result);
        continue;
      }
      if (i > jacobians_.size()) {
        kernels_.multiply({tile.rows, layer.inputs, layer.width, tile.other, layer.input_width, 1,
                           data_of(weights_) + layer.matrix, tile.current, layer.width,
                           tile.current});
      }
      times_derivative(tile, i);
    }
    kernels_.project({tile.rows, outputs(), layout_.last.input_width, last_matrix(), 0},
                     tile.current, result);
  }

  void pull_back(Tile tile, const float* sensitivity, const std::vector<Tensor>& transposed,
                 float* sum) const {
    const Layout::Layer& last = layout_.last;
    kernels_.multiply({outputs(), tile.rows, last.input_width, sensitivity, 1, outputs(),
                       tile.of(values_.back()), sum + last.matrix, last.input_width,
                       sum + last.matrix});
    for (int64_t output = 0; output < outputs(); ++output) {
      float total = 0;
      for (int64_t row = 0; row < tile.rows; ++row) total += sensitivity[row * outputs() + output];
      sum[last.bias + output] += total;
    }
    for (size_t i = depth(); i-- > 0;) {
      const Layout::Layer& layer = layout_.hidden[i];
      if (i + 1 == depth()) {
        kernels_.multiply({tile.rows, outputs(), layer.width, sensitivity, outputs(), 1,
                           last_matrix(), nullptr, 0, tile.current});
        times_derivative(tile, i);
      } else if (jacobians_.empty()) {
        step_back(tile, i, transposed);
      } else {
        kernels_.combine(jacobians(tile, i), sensitivity, tile.current);
      }
      kernels_.multiply({layer.inputs, tile.rows, layer.width, tile.of(values_[i]), 1,
                         layer.input_width, tile.current, sum + layer.matrix, layer.width,
                         sum + layer.matrix});
      kernels_.multiply({1, tile.rows, layer.width, &kOne, 0, 0, tile.current, sum + layer.bias, 0,
                         sum + layer.bias});
    }
  }

  ThreadPool& pool_;
  const Kernels& kernels_;
  Activation activation_;
  int64_t rows_;
  int64_t tile_size_ = 0;
  Layout layout_;
  Tensor weights_;
  Tensor output_;
  Tensor scratch_;
  std::vector<Tensor> values_;  // Every layer's input.
  // Empty, or [rows, outputs, width] for all hidden layers but the last.
  std::vector<Tensor> jacobians_;
};

}  // namespace

int64_t shard_count(int64_t rows) { return std::clamp<int64_t>(rows / (2 * kTileRows), 1, 32); }

std::unique_ptr<MlpPass> make_cpu_pass(const Mlp& mlp, const Tensor& weights, const Tensor& inputs,
                                       ThreadPool& pool, const Kernels& kernels) {
  return std::make_unique<CpuPass>(mlp, weights, inputs, pool, kernels);
}

}  // namespace keel

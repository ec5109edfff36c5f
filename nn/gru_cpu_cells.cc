#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/zeros.h>
#include <Eigen/Core>

#include <keel/nn/gru_cells.h>
#include <keel/nn/kernels.h>

namespace keel {
namespace {

// A contiguous matrix whose rows are parts of one width.
class Parts {
 public:
  Parts(const Tensor& given, int64_t width)
      : tensor(given.contiguous()),
        data_(tensor.data_ptr<float>()),
        step_(tensor.size(1)),
        width_(width) {}

  [[nodiscard]] float* row(int64_t index) const { return data_ + index * step_; }
  [[nodiscard]] int64_t step() const { return step_; }
  Eigen::Map<Eigen::ArrayXf> operator()(int64_t index, int64_t part = 0) const {
    return {row(index) + part * width_, width_};
  }

  Tensor tensor;

 private:
  float* data_;
  int64_t step_;
  int64_t width_;
};

Tensor with_padding(const Tensor& matrix) {
  return at::constant_pad_nd(matrix, {0, padded(matrix.size(1)) - matrix.size(1)});
}

class CpuCells : public GruCells {
 public:
  CpuCells(const Mlp::Layer& layer, const Tensor& input_sums, const Sequences& sequences)
      : width_(layer.weight.size(0)),
        count_(sequences.count),
        steps_(sequences.steps),
        follows_(sequences.follows),
        weight_(layer.weight),
        matrix_(with_padding(layer.weight), width_),
        before_(per_row(1)),
        after_(per_row(1)),
        slopes_(per_row(kSlopes)) {
    forward({input_sums, width_}, {with_padding(layer.bias.unsqueeze(0)), width_},
            {sequences.memory, width_});
  }

  [[nodiscard]] const Tensor& before() const override { return before_.tensor; }
  [[nodiscard]] const Tensor& after() const override { return after_.tensor; }

  [[nodiscard]] Tensor push_forward(const Sums& changes) const override {
    const Parts da(changes.input, width_);
    const Parts db(changes.state, width_);
    const Parts result = per_row(1);
    const Parts dh = per_sequence(1);
    const Parts carried = per_sequence(3);
    for (int64_t t = 0; t < steps_; ++t) {
      multiply(dh, matrix_, nullptr, carried);
      for_each_sequence(t, [&](int64_t i, int64_t row) {
        dh(i) = slopes_(row, kZ) * dh(i) +
                slopes_(row, kOfR) * (da(row, 0) + db(row, 0) + carried(i, 0)) +
                slopes_(row, kOfZ) * (da(row, 1) + db(row, 1) + carried(i, 1)) +
                slopes_(row, kOfN) * (da(row, 2) + slopes_(row, kR) * (db(row, 2) + carried(i, 2)));
        result(row) = dh(i);
        if (t + 1 < steps_ && !follows(row + 1)) dh(i).setZero();
      });
    }
    return result.tensor;
  }

  [[nodiscard]] Sums pull_back(const Tensor& sensitivity) const override {
    const Parts given(sensitivity, width_);
    const Parts transposed(with_padding(weight_.t()), width_);
    const Parts to_a = per_row(3);
    const Parts to_b = per_row(3);
    const Parts to_h = per_sequence(1);
    const Parts carried = per_sequence(3);
    for (int64_t t = steps_ - 1; t >= 0; --t) {
      for_each_sequence(t, [&](int64_t i, int64_t row) {
        if (t + 1 < steps_ && !follows(row + 1)) to_h(i).setZero();
        to_h(i) += given(row);
        carried(i, 0) = to_b(row, 0) = to_a(row, 0) = slopes_(row, kOfR) * to_h(i);
        carried(i, 1) = to_b(row, 1) = to_a(row, 1) = slopes_(row, kOfZ) * to_h(i);
        to_a(row, 2) = slopes_(row, kOfN) * to_h(i);
        carried(i, 2) = to_b(row, 2) = to_a(row, 2) * slopes_(row, kR);
        to_h(i) *= slopes_(row, kZ);
      });
      multiply(carried, transposed, &to_h, to_h);
    }
    return {to_a.tensor, to_b.tensor};
  }

 private:
  enum Slope : uint8_t { kOfR, kOfZ, kOfN, kR, kZ, kSlopes };

  void forward(const Parts& a, const Parts& bias, const Parts& stored) const {
    const Parts h = per_sequence(1);
    const Parts biases(bias.tensor.expand({count_, -1}), width_);
    const Parts b = per_sequence(3);
    const Parts gates = per_sequence(2);
    const Parts n = per_sequence(1);
    for (int64_t t = 0; t < steps_; ++t) {
      for_each_sequence(t, [&](int64_t i, int64_t row) {
        if (!follows(row)) h(i) = stored(row);
        before_(row) = h(i);
      });
      multiply(h, matrix_, &biases, b);
      for_each_sequence(t, [&](int64_t i, int64_t row) {  // sigmoid x = (1 + tanh(x / 2)) / 2
        for (const int gate : {0, 1}) gates(i, gate) = 0.5F * (a(row, gate) + b(i, gate));
      });
      apply_tanh(gates);
      for_each_sequence(t, [&](int64_t i, int64_t row) {
        slopes_(row, kR) = 0.5F + 0.5F * gates(i, 0);
        slopes_(row, kZ) = 0.5F + 0.5F * gates(i, 1);
        n(i) = a(row, 2) + slopes_(row, kR) * b(i, 2);
      });
      apply_tanh(n);
      for_each_sequence(t, [&](int64_t i, int64_t row) {
        const auto r = slopes_(row, kR);
        const auto z = slopes_(row, kZ);
        slopes_(row, kOfN) = (1 - z) * (1 - n(i).square());
        slopes_(row, kOfR) = slopes_(row, kOfN) * b(i, 2) * r * (1 - r);
        slopes_(row, kOfZ) = (h(i) - n(i)) * z * (1 - z);
        after_(row) = h(i) = n(i) + z * (h(i) - n(i));
      });
    }
  }

  [[nodiscard]] Parts per_row(int64_t parts) const {
    return {weight_.new_empty({count_ * steps_, parts * width_}), width_};
  }
  [[nodiscard]] Parts per_sequence(int64_t parts) const {
    return {at::zeros({count_, padded(parts * width_)}, at::kFloat), width_};
  }
  [[nodiscard]] bool follows(int64_t row) const { return follows_data_[row]; }

  template <typename Work>
  void for_each_sequence(int64_t step, const Work& work) const {
    for (int64_t i = 0; i < count_; ++i) work(i, i * steps_ + step);
  }

  // result = start + rows × matrix
  void multiply(const Parts& rows, const Parts& matrix, const Parts* start,
                const Parts& result) const {
    kernels_.multiply({count_, matrix.tensor.size(0), matrix.step(), rows.row(0), rows.step(), 1,
                       matrix.row(0), start != nullptr ? start->row(0) : nullptr, result.step(),
                       result.row(0)});
  }

  void apply_tanh(const Parts& values) const {
    kernels_.activate(Activation::kTanh, values.row(0), count_ * values.step());
  }

  const Kernels& kernels_ = fastest_kernels();
  int64_t width_;
  int64_t count_;
  int64_t steps_;
  Tensor follows_;
  const bool* follows_data_ = follows_.const_data_ptr<bool>();
  Tensor weight_;
  Parts matrix_;
  Parts before_;
  Parts after_;
  Parts slopes_;
};

}  // namespace

std::unique_ptr<GruCells> make_cpu_cells(const Mlp::Layer& layer, const Tensor& input_sums,
                                         const Sequences& sequences) {
  return std::make_unique<CpuCells>(layer, input_sums, sequences);
}

}  // namespace keel

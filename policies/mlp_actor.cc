#include <keel/policies/mlp_actor.h>

#include <Eigen/Core>

#include <keel/policies/sampling.h>

namespace keel {
namespace {

class MlpActor : public Actor {
 public:
  MlpActor(const Network& network, Head head, std::vector<float> log_std)
      : activation_(network.activation), head_(head), log_std_(std::move(log_std)) {
    for (const Network::Layer& layer : network.layers) layers_.emplace_back(layer);
    if (!network.gru) return;
    gru_ = {Layer(network.gru->input), Layer(network.gru->state)};
    memory_size = network.gru->state.inputs;
  }

  void act(std::span<const float> observation, Random* noise,
           std::span<float> action) const override {
    act_on_rows({observation}, {&noise, 1}, action);
  }

  void act_on_rows(const Inputs& inputs, std::span<Random* const> noise,
                   std::span<float> actions) const override {
    require_memory_of(inputs, noise.size());
    for (size_t row = 0; row < noise.size(); ++row) {
      const auto own = [&](auto all) {
        const size_t width = all.size() / noise.size();
        return all.subspan(row * width, width);
      };
      act_on_row({.observations = own(inputs.observations),
                  .action_masks = own(inputs.action_masks),
                  .memory = own(inputs.memory),
                  .normals = own(inputs.normals)},
                 noise[row], own(actions));
    }
  }

 private:
  struct Layer {
    // Row-major [inputs, outputs] is column-major [outputs, inputs].
    explicit Layer(const Network::Layer& layer)
        : weight(Eigen::MatrixXf::Map(layer.weight.data(), layer.outputs, layer.inputs)),
          bias(Eigen::VectorXf::Map(layer.bias.data(), layer.outputs)) {}

    Eigen::VectorXf operator()(const Eigen::VectorXf& values) const {
      Eigen::VectorXf sums = bias;
      sums.noalias() += weight * values;
      return sums;
    }

    Eigen::MatrixXf weight;
    Eigen::VectorXf bias;
  };

  // Updates the GRU's state, and appends it to `values`.
  void remember(Eigen::VectorXf& values, std::span<float> memory) const {
    const int64_t width = memory_size;
    auto h = Eigen::ArrayXf::Map(memory.data(), width);
    const Eigen::ArrayXf a = gru_[0](values);
    const Eigen::ArrayXf b = gru_[1](h);
    const Eigen::ArrayXf gates = 0.5F + 0.5F * (0.5F * (a + b).head(2 * width)).tanh();
    const Eigen::ArrayXf n = (a.tail(width) + gates.head(width) * b.tail(width)).tanh();
    h = n + gates.tail(width) * (h - n);
    values.conservativeResize(values.size() + width);
    values.tail(width) = h;
  }

  void act_on_row(const Inputs& row, Random* noise, std::span<float> action) const {
    const auto& [observation, images, mask, memory, normals] = row;
    Eigen::VectorXf values = Eigen::VectorXf::Map(observation.data(), std::ssize(observation));
    if (memory_size > 0) remember(values, memory);
    for (const Layer& layer : layers_) {
      Eigen::VectorXf next = layer(values);
      if (&layer != &layers_.back()) activate(next);
      values.swap(next);
    }
    for (int64_t i = 0; i < std::ssize(mask); ++i) {
      if (mask[i] == 0) values[i] = -std::numeric_limits<float>::infinity();
    }
    const std::span<const float> output(values.data(), values.size());
    if (head_ == Head::kLogits) {
      sample_choices(output, noise, action);
    } else {
      sample_gaussian(output, head_ == Head::kMean ? log_std_ : output.subspan(action.size()),
                      noise, normals, action);
    }
  }

  void activate(Eigen::VectorXf& values) const {
    if (activation_ == Activation::kTanh) {
      values = values.array().tanh();
    } else {
      values = values.cwiseMax(0.F);
    }
  }

  std::vector<Layer> layers_;
  std::vector<Layer> gru_;  // Empty, or the layers of its input and of its state
  Activation activation_;
  Head head_;
  std::vector<float> log_std_;
};

}  // namespace

std::unique_ptr<Actor> make_mlp_actor(const Network& network, Head head,
                                      std::vector<float> log_std) {
  return std::make_unique<MlpActor>(network, head, std::move(log_std));
}

}  // namespace keel

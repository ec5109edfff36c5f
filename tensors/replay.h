#pragma once

#include <list>
#include <string>

#include <keel/tensors/device_graph.h>
#include <keel/tensors/states.h>

namespace keel {

using Tensors = std::vector<Tensor>;

/// What the replays of one run share.
struct Captures {
  /// Throws InputError if graphs cannot be had on that accelerator.
  explicit Captures(at::Device device);

  c10::Stream stream;  ///< The default one cannot be captured.
  /// A tensor of the batch. An input in its storage never moves, so a graph reads it in place.
  Tensor batch;
  /// False after the warm-up, since a graph takes memory.
  bool may_capture = true;
};

/// Runs a function of tensors as one launch, where the run has graphs, and else just calls it.
///
/// For each shape of the inputs, the first call runs the function and then captures it. The second
/// runs both, and compares them. Later ones only replay. If it cannot be captured, or the two
/// differ, the function is called from then on, with a warning.
///
/// So a number that changes must come in as a tensor. Beside its inputs, the function may use only
/// tensors that last and never move, and it may change only those of `state`.
class Replay {
 public:
  using Function = std::function<Tensors(const States& states, const Tensors& inputs)>;

  /// `name` is for the warning. An `obstacle` says why the function must not be captured.
  Replay(const Context& context, std::string name, Tensors state = {}, std::string obstacle = "");

  [[nodiscard]] bool is_on() const { return context_.captures != nullptr; }
  /// An input that is on the CPU is first sent to the run's device.
  Tensors operator()(const States& states, const Tensors& inputs, const Function& function);

 private:
  struct Record {
    States states;
    Tensors inputs;
    Tensors outputs{};
    std::unique_ptr<DeviceGraph> graph{};
    bool is_checked = false;
  };

  [[nodiscard]] bool is_in_batch(const Tensor& tensor) const;
  [[nodiscard]] Record* find(const Tensors& given);
  Tensors capture(const States& states, const Tensors& inputs, const Function& function);
  Tensors check(Record& record, const Function& function);

  const Context& context_;
  std::string name_;
  Tensors state_;
  std::string obstacle_;
  bool has_warned_ = false;
  std::list<Record> records_;
};

}  // namespace keel

#include <keel/python/native/bindings.h>
#include <keel/simulators/tensor_simulator.h>

namespace keel::python {
namespace {

// Steps a keel._tensors.simulator.Simulator.
class PythonTensors : public TensorSimulator {
 public:
  explicit PythonTensors(const py::object& simulator)
      : simulator_(share(simulator)),
        next_step_(simulator.attr("resets_in_next_step").cast<bool>()) {}

  Start start(int64_t seed, bool stagger) override {
    const py::gil_scoped_acquire gil;
    const py::tuple result = call(*simulator_, "start", seed, stagger);
    return {observations_in(result[0]), to_tensor(result[1])};
  }

  Outcome step(const Tensor& actions) override {
    const py::gil_scoped_acquire gil;
    const py::tuple result = call(*simulator_, "step", to_python(actions));
    return {observations_in(result[0]), observations_in(result[1]), to_tensor(result[2])};
  }

  void abandon(const Tensor& which) override {
    const py::gil_scoped_acquire gil;
    call(*simulator_, "abandon", to_python(which));
  }

  [[nodiscard]] bool resets_in_next_step() const override { return next_step_; }

  Metrics take_logs() override {
    const py::gil_scoped_acquire gil;
    Metrics logs;
    for (const auto& [name, value] :
         call(*simulator_, "take_logs").cast<std::map<std::string, double>>())
      logs.set(name, value);
    return logs;
  }

 private:
  static Observations observations_in(const py::object& pair) {
    if (pair.is_none()) return {};
    const py::object critic = pair.attr("critic");
    return {to_tensor(pair.attr("policy")), critic.is_none() ? Tensor() : to_tensor(critic)};
  }

  SharedObject simulator_;
  bool next_step_;
};

Task read_tensor_task(OptionReader& reader, const SharedObject& tasks) {
  Channels channels;
  reader.add("costs", channels.costs, "Keys of a step's extras that are costs");
  reader.add("info", channels.info, "Keys of a step's extras to log as sums per episode");
  if (reader.given("name") == nullptr) return {};

  const py::gil_scoped_acquire gil;
  Task task{.name = reader.given("name")->text};
  std::string spaces;
  if (reader.given("spaces") == nullptr) {
    std::tie(spaces, channels.critic_observation_size, task.max_episode_steps) =
        call(call(*tasks, "tensor_simulator"), "describe")
            .cast<std::tuple<std::string, int64_t, int64_t>>();
  }
  reader.as(Role::kInterface)
      .add("spaces", spaces,
           "Its spaces as JSON. Keel fills it in, to load a policy without the task");
  reader.add("critic_size", channels.critic_observation_size,
             "The width of the critic's own observations. Keel fills it in", at_least(0));
  task.spaces = flat_spaces(*tasks, spaces, channels);
  task.spaces->channels = channels;
  task.make_tensor_simulator = [=](int64_t count, int64_t limit) {
    const py::gil_scoped_acquire gil;
    const py::object simulator = call(*tasks, "tensor_simulator");
    call(simulator, "prepare", count, limit, spaces, channels.critic_observation_size,
         channels.costs, channels.info);
    return std::make_unique<PythonTensors>(simulator);
  };
  return task;
}

}  // namespace

void add_tensor_tasks(Registry& registry, const SharedObject& tasks) {
  registry.add_task("tensors:", "A tensor simulator, given in Python",
                    [tasks](OptionReader& reader) { return read_tensor_task(reader, tasks); });
}

}  // namespace keel::python

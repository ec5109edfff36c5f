#include <keel/core/text.h>
#include <keel/envs/task.h>
#include <keel/experiments/run/compatibility.h>
#include <keel/experiments/run/stored_run.h>
#include <keel/experiments/stored_policy.h>
#include <keel/python/native/bindings.h>

namespace keel::python {
namespace {

// Calls a keel._evaluate.Caller, with one raw observation at a time.
class FunctionActor : public Actor {
 public:
  FunctionActor(const py::object& caller, Spaces spaces)
      : caller_(share(caller)), spaces_(std::move(spaces)) {
    memory_size = py::getattr(caller, "state_size", py::int_(0)).cast<int64_t>();
  }

  void act(std::span<const float> observation, Random* noise,
           std::span<float> action) const override {
    act_on_rows({observation}, {&noise, 1}, action);
  }

  void act_on_rows(const Inputs& inputs, std::span<Random* const> /*noise*/,
                   std::span<float> actions) const override {
    const py::gil_scoped_acquire gil;
    const auto copy = []<typename Value>(std::span<const Value> values) {
      return py::array_t<Value>(std::ssize(values), values.data());
    };
    const py::array_t<float> memory = copy(std::span<const float>(inputs.memory));
    const auto chosen =
        call(*caller_, "act", copy(inputs.observations), copy(inputs.images),
             copy(inputs.action_masks), memory, spaces_.action.high, spaces_.choices)
            .cast<Numbers>();
    if (chosen.size() != std::ssize(actions) || !all_finite({chosen.data(), actions.size()})) {
      throw InputError(concat("the policy must return ",
                              counted(std::ssize(actions), "finite number"), ", but gave ",
                              py::repr(chosen).cast<std::string>()));
    }
    std::copy_n(chosen.data(), actions.size(), actions.begin());
    std::copy_n(memory.data(), memory_size, inputs.memory.begin());
  }

 private:
  SharedObject caller_;
  Spaces spaces_;
};

void require_fit(const StoredPolicy& policy, const Config& config) {
  const Spaces task = spaces_of(config.task());
  const auto sizes = [](const Spaces& spaces) {
    return concat(counted(spaces.observation.size(), "observation"), ", ",
                  spaces.channels.image_bytes(), " bytes of images, ",
                  counted(spaces.action.size(), "action"), " and ",
                  counted(spaces.choices, "choice"));
  };
  if (sizes(task) != sizes(policy.spaces()))
    throw InputError(
        concat("the policy is for ", sizes(policy.spaces()), ", but the task has ", sizes(task)));
  if (policy.spaces().channels.action_mask && !task.channels.action_mask)
    throw InputError("the policy was trained with action masks, but this task has none");
  require_same_observations(config, policy.config());
}

// `policy` is a StoredPolicy or a Caller.
py::dict evaluate(const Registry& registry, const Words& words, const Words& overrides,
                  const py::object& policy, int64_t episodes, bool stochastic, bool trusted) {
  const auto* const stored =
      py::isinstance<StoredPolicy>(policy) ? policy.cast<const StoredPolicy*>() : nullptr;
  ConfigSources sources = read_sources(words, overrides);
  sources.trusted = trusted;
  sources.overrides.erase("algo");
  if (stored != nullptr && sources.overrides.find("seed") == nullptr)
    sources.overrides.set("seed", *stored->config().resolved().find("seed"));
  const Config config = Config::partial({"env"}, sources, registry);
  const Spaces spaces = spaces_of(config.task());
  const FunctionActor function(policy, spaces);
  return to_dict(without_gil([&] {
    const GuestScope guest;
    ThreadPool pool(1);
    Collectives alone;
    Evaluator evaluator(config.task(), config.run().seed, pool, alone);
    const Evaluator::Request request{.episodes = episodes, .stochastic = stochastic};
    if (stored == nullptr)
      return evaluator.run(function, Normalizer(spaces.observation.size(), false), request)
          .metrics();
    require_fit(*stored, config);
    return evaluator.run(stored->actor(), stored->normalizer(), request, stored->episode_length())
        .metrics();
  }));
}

}  // namespace

void bind_evaluation(py::module_& module) { module.def("evaluate", evaluate); }

}  // namespace keel::python

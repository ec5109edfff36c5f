#include <keel/core/errors.h>
#include <keel/core/text.h>
#include <keel/python/native/bindings.h>

namespace keel::python {
namespace {

using Numbers = py::array_t<double, py::array::c_style | py::array::forcecast>;

void copy_rows(const py::handle& array, std::vector<double>& rows) {
  const auto numbers = array.cast<Numbers>();
  rows.assign(numbers.data(), numbers.data() + numbers.size());
}

// Calls a method. The package's own InputError becomes Keel's, for the launcher's exit status.
template <typename... Arguments>
py::object call(const py::object& object, const char* method, const Arguments&... arguments) try {
  return object.attr(method)(arguments...);
} catch (const py::error_already_set& error) {
  if (!error.matches(py::module_::import("keel._errors").attr("InputError"))) throw;
  throw InputError(py::str(error.value()).cast<std::string>());
}

// Steps a keel._simulator.Simulator, whose arrays are already flat.
class PythonSimulator : public VectorEnvironment {
 public:
  PythonSimulator(const py::object& simulator, Spaces spaces)
      : simulator_(hold(simulator)),
        spaces_(std::move(spaces)),
        same_step_(simulator.attr("same_step").cast<bool>()) {}

  [[nodiscard]] Spaces spaces() const override { return spaces_; }
  [[nodiscard]] Autoreset autoreset() const override {
    return same_step_ ? Autoreset::kSameStep : Autoreset::kNextStep;
  }

  void reset(std::span<Random> random, VectorStep& result) override {
    constexpr int64_t kSeeds = int64_t{1} << 30;  // EnvPool adds an index to a 32-bit seed.
    std::vector<int64_t> seeds;
    for (Random& stream : random) seeds.push_back(stream.below(kSeeds));
    const py::gil_scoped_acquire gil;
    copy_rows(call(*simulator_, "reset", seeds), result.observations);
  }

  void step(std::span<const double> actions, std::span<Random> random,
            VectorStep& result) override {
    const py::gil_scoped_acquire gil;
    const py::object outcome = call(
        *simulator_, "step", Numbers({std::ssize(random), spaces_.action.size()}, actions.data()));
    copy_rows(outcome.attr("observations"), result.observations);
    copy_rows(outcome.attr("final_observations"), result.final_observations);
    copy_rows(outcome.attr("costs"), result.costs);
    copy_rows(outcome.attr("info"), result.info);
    const auto rewards = outcome.attr("rewards").cast<Numbers>();
    const auto terminated = outcome.attr("terminated").cast<Numbers>();
    const auto truncated = outcome.attr("truncated").cast<Numbers>();
    for (int64_t i = 0; i < std::ssize(random); ++i)
      result.steps[i] = {rewards.at(i), terminated.at(i) != 0, truncated.at(i) != 0};
  }

 private:
  Held simulator_;
  Spaces spaces_;
  bool same_step_;
};

py::object to_arguments(const Setting& setting, const py::object& tasks) {
  if (setting.kind == Setting::Kind::kEmpty) return py::none();
  if (setting.kind == Setting::Kind::kText) return tasks.attr("scalar")(setting.text);
  py::list items;
  py::dict entries;
  for (const Setting& child : setting.children) {
    const py::object value = to_arguments(child, tasks);
    items.append(value);
    entries[py::str(child.key)] = value;
  }
  return setting.kind == Setting::Kind::kList ? py::object(items) : entries;
}

Task read_python_task(OptionReader& reader, const Held& tasks) {
  Setting arguments;
  Channels channels;
  int subprocesses = 0;
  std::string spaces;
  reader.add("kwargs", arguments, "Keyword arguments for what makes the environment");
  reader.add("costs", channels.costs, "Keys of info that are costs; a six-value step gives `cost`");
  reader.add("info", channels.info, "Keys of info to log");
  reader.add("subprocesses", subprocesses,
             "How many processes share the environments; 0 steps them in this one", at_least(0));
  if (arguments.kind != Setting::Kind::kMap)
    reader.refuse("kwargs", "it must be a map, as in {g: 9.81}");
  if (reader.given("name") == nullptr) return {};

  const py::gil_scoped_acquire gil;
  Task task{.name = reader.given("name")->text};
  const Held source = hold(call(*tasks, "source", task.name, to_arguments(arguments, *tasks)));
  if (reader.given("spaces") == nullptr || reader.given("max_episode_steps") == nullptr) {
    std::tie(spaces, task.max_episode_steps) =
        call(*source, "describe").cast<std::pair<std::string, int64_t>>();
  }
  reader.add("spaces", spaces,
             "Its spaces as JSON. Keel fills it in, to load a policy without the task");
  const auto [size, low, high, counts] =
      call(*tasks, "flat_spaces", spaces)
          .cast<std::tuple<int64_t, std::vector<double>, std::vector<double>, std::vector<int>>>();
  task.spaces = counts.empty() ? Spaces{Box::symmetric(size), {low, high}}
                               : Spaces::multi_discrete(Box::symmetric(size), counts);
  task.spaces->channels = channels;
  task.make_vector = [=, flat = *task.spaces](int64_t count, int64_t limit) {
    const py::gil_scoped_acquire gil;
    return std::make_unique<PythonSimulator>(call(*source, "simulator", count, limit, spaces,
                                                  channels.costs, channels.info, subprocesses),
                                             flat);
  };
  return task;
}

}  // namespace

void add_python_tasks(Registry& registry, const Held& tasks) {
  const auto read = [tasks](OptionReader& reader) { return read_python_task(reader, tasks); };
  registry.add_task("gym:", "gym:ID or gym:MODULE:ID, any Gymnasium task", read);
  registry.add_task("envpool:", "envpool:ID, any EnvPool task", read);
  registry.add_task("python:", "python:MODULE:FUNCTION, a function that makes a Gymnasium task",
                    read);
}

}  // namespace keel::python

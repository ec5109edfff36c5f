#include <keel/core/action_mask.h>
#include <keel/core/errors.h>
#include <keel/core/text.h>
#include <keel/python/native/bindings.h>

namespace keel::python {
namespace {

void copy_rows(const py::handle& array, std::vector<double>& rows) {
  const auto numbers = array.cast<Numbers>();
  rows.assign(numbers.data(), numbers.data() + numbers.size());
}

// Steps a keel._simulator.Simulator, whose observations are packed rows.
class PythonSimulator : public VectorEnvironment {
 public:
  PythonSimulator(const py::object& simulator, Spaces spaces)
      : simulator_(share(simulator)),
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
    read_current(call(*simulator_, "reset", seeds), result);
  }

  void step(std::span<const double> actions, std::span<Random> random,
            VectorStep& result) override {
    const py::gil_scoped_acquire gil;
    const py::object outcome = call(
        *simulator_, "step", Numbers({std::ssize(random), spaces_.action.size()}, actions.data()));
    read_current(outcome.attr("observations"), result);
    copy_rows(outcome.attr("costs"), result.costs);
    copy_rows(outcome.attr("info"), result.info);
    const auto rewards = outcome.attr("rewards").cast<Numbers>();
    const auto terminated = outcome.attr("terminated").cast<Numbers>();
    const auto truncated = outcome.attr("truncated").cast<Numbers>();
    for (int64_t i = 0; i < std::ssize(random); ++i)
      result.steps[i] = {rewards.at(i), terminated.at(i) != 0, truncated.at(i) != 0};
    if (std::ranges::none_of(result.steps,
                             [](const Step& step) { return step.terminated || step.truncated; }))
      return;
    std::vector<uint8_t> unused;
    unpack(outcome.attr("final_observations"), spaces_.observation.size(), spaces_,
           result.final_observations, result.final_images, unused);
  }

  bool restart(int64_t environment, Random& /*random*/, VectorStep& result) override {
    const py::gil_scoped_acquire gil;
    const py::object first = call(*simulator_, "restart", environment);
    if (first.is_none()) return false;
    VectorStep own;
    read_current(first, own);
    const auto put = [&](const auto& row, auto& rows) {
      std::ranges::copy(row, rows.begin() + environment * std::ssize(row));
    };
    put(own.observations, result.observations);
    put(own.images, result.images);
    put(own.action_masks, result.action_masks);
    return true;
  }

 private:
  void read_current(const py::handle& rows, VectorStep& result) const {
    unpack(rows, spaces_.observation.size(), spaces_, result.observations, result.images,
           result.action_masks);
  }

  SharedObject simulator_;
  Spaces spaces_;
  bool same_step_;
};

bool has_untrusted_text(const Setting& setting) {
  const bool is_number =
      setting.tag.empty() && (parse_number(setting.text) || parse_bool(setting.text));
  const bool is_text = setting.kind == Setting::Kind::kText && !is_number;
  return (is_text && setting.origin == Setting::Origin::kUntrusted) ||
         std::ranges::any_of(setting.children, has_untrusted_text);
}

// Why the task must not be made, or nothing. A name with a second colon has a module to import. A
// text among the arguments may name a module or a file too.
std::string reason_for_distrust(const Setting& name, const Setting& arguments) {
  const bool names_code =
      lowercase(name.text).starts_with("python:") || std::ranges::count(name.text, ':') > 1;
  if (!names_code && !has_untrusted_text(arguments)) return "";
  return concat("making this run's task would ", names_code ? "import and call " : "call ",
                name.text, arguments.children.empty() ? "" : " with " + arguments.describe(),
                ". If you trust the run, add --trust, or trust=True in Python");
}

// A limit that was once the task's own must not cut the episodes of a task that has changed since.
void require_time_limit(const py::object& source, int64_t stored) {
  const int64_t now = call(source, "describe").cast<std::pair<std::string, int64_t>>().second;
  if (now == stored) return;
  throw InputError(
      concat("the task's own time limit is ", now, ", but the stored run has ", stored,
             "; to evaluate on this task, or start a new run, set env.max_episode_steps"));
}

Task read_python_task(OptionReader& reader, const SharedObject& tasks) {
  Setting arguments;
  Channels channels;
  int subprocesses = 0;
  int64_t own_limit = 0;
  std::string spaces;
  reader.add("kwargs", arguments, "Keyword arguments for what makes the environment");
  reader.add("costs", channels.costs, "Keys of info that are costs; a six-value step gives `cost`");
  reader.add("info", channels.info, "Keys of info to log");
  reader.as(Role::kOperation)
      .add("subprocesses", subprocesses,
           "How many processes share the environments; 0 steps them in this one", at_least(0));
  if (arguments.kind != Setting::Kind::kMap)
    reader.refuse("kwargs", "it must be a map, as in {g: 9.81}");
  if (reader.given("name") == nullptr) return {};

  const py::gil_scoped_acquire gil;
  Task task{.name = reader.given("name")->text};
  const SharedObject source = share(call(*tasks, "source", task.name, to_value(arguments)));
  const Setting& name = *reader.given("name");
  if (reader.given("spaces") == nullptr || reader.given("max_episode_steps") == nullptr) {
    if (name.origin == Setting::Origin::kUntrusted)
      reader.refuse("name",
                    "a stored run of it must have env.spaces and env.max_episode_steps; to make "
                    "the task and ask it, add --trust");
    std::tie(spaces, task.max_episode_steps) =
        call(*source, "describe").cast<std::pair<std::string, int64_t>>();
    own_limit = task.max_episode_steps;
  }
  reader.add("own_time_limit", own_limit, "The task's own. Keel fills it in, to notice a change",
             at_least(0));
  reader.as(Role::kInterface)
      .add("spaces", spaces,
           "Its spaces as JSON. Keel fills it in, to load a policy without the task");
  task.spaces = flat_spaces(*tasks, spaces, channels);
  if (task.spaces->choices > 0 && reader.given("action_masks") == nullptr &&
      name.origin != Setting::Origin::kUntrusted)
    channels.action_mask = call(*source, "has_masks").cast<bool>();
  reader.add("action_masks", channels.action_mask,
             "Whether to obey its action masks. Keel fills it in, if it has any");
  task.spaces->channels = channels;
  // A program that names the task itself vouches for it.
  const std::string distrust =
      name.origin == Setting::Origin::kUntrusted && name.text != "python:unnamed"
          ? reason_for_distrust(name, arguments)
          : "";
  task.make_vector = [=, flat = *task.spaces](int64_t count, int64_t limit) {
    if (!distrust.empty()) throw InputError(distrust);
    const py::gil_scoped_acquire gil;
    if (limit == own_limit) require_time_limit(*source, limit);
    return std::make_unique<PythonSimulator>(
        call(*source, "simulator", count, limit, spaces, channels.action_mask, channels.costs,
             channels.info, subprocesses),
        flat);
  };
  return task;
}

}  // namespace

Spaces flat_spaces(const py::object& tasks, const std::string& text, Channels& channels) {
  using Images = std::vector<std::tuple<std::string, std::vector<int64_t>, bool>>;
  using Bounds = std::vector<double>;
  const auto [size, images, low, high, counts] =
      call(tasks, "flat_spaces", text, channels.critic_observation_size)
          .cast<std::tuple<int64_t, Images, Bounds, Bounds, std::vector<int>>>();
  for (const auto& [name, shape, is_float] : images)
    channels.images.push_back({name, shape, is_float});
  return counts.empty() ? Spaces{Box::symmetric(size), {low, high}}
                        : Spaces::multi_discrete(Box::symmetric(size), counts);
}

py::object to_value(const Setting& setting) {
  if (setting.kind == Setting::Kind::kEmpty) return py::none();
  py::list items;
  py::dict entries;
  for (const Setting& child : setting.children) {
    const py::object value = to_value(child);
    items.append(value);
    entries[py::str(child.key)] = value;
  }
  const py::object parts = setting.kind == Setting::Kind::kText ? py::object(py::str(setting.text))
                           : setting.kind == Setting::Kind::kList ? py::object(items)
                                                                  : py::object(entries);
  return call(py::module_::import("keel._values"), "from_yaml", setting.tag, parts);
}

void unpack(const py::handle& packed, int64_t numbers, const Spaces& spaces,
            std::vector<double>& observations, std::vector<uint8_t>& images,
            std::vector<uint8_t>& masks) {
  const auto rows = packed.cast<Numbers>();
  const int64_t image_bytes = spaces.channels.image_bytes();
  const int64_t mask_bytes = spaces.channels.action_mask ? mask_size(spaces) : 0;
  const int64_t width = numbers + (image_bytes + mask_bytes + 7) / 8;
  if (rows.ndim() != 2 || rows.shape(1) != width)
    throw InputError(concat("an observation must have ", counted(numbers, "number")));
  observations.clear();
  images.clear();
  masks.clear();
  for (const double* row = rows.data(); row < rows.data() + rows.size(); row += width) {
    const auto* const bytes = reinterpret_cast<const uint8_t*>(row + numbers);
    observations.insert(observations.end(), row, row + numbers);
    images.insert(images.end(), bytes, bytes + image_bytes);
    masks.insert(masks.end(), bytes + image_bytes, bytes + image_bytes + mask_bytes);
  }
}

void add_python_tasks(Registry& registry, const SharedObject& tasks) {
  const auto read = [tasks](OptionReader& reader) { return read_python_task(reader, tasks); };
  registry.add_task("gym:", "gym:ID or gym:MODULE:ID, any Gymnasium task", read);
  registry.add_task("envpool:", "envpool:ID, any EnvPool task", read);
  registry.add_task("python:", "python:MODULE:FUNCTION, a function that makes a Gymnasium task",
                    read);
}

}  // namespace keel::python

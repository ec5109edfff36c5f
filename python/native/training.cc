#include <keel/cli/arguments.h>
#include <keel/core/text.h>
#include <keel/core/warnings.h>
#include <keel/envs/mujoco/error_scope.h>
#include <keel/experiments/run/compatibility.h>
#include <keel/experiments/run/stored_run.h>
#include <keel/experiments/training_run.h>
#include <keel/experiments/warm_start.h>
#include <keel/python/native/bindings.h>
#include <keel/tensors/guest.h>

namespace keel::python {
namespace {

Collectives& process_ranks() {
  static const std::unique_ptr<Collectives> kRanks = join_ranks();
  return *kRanks;
}

// `resumed` is the folder of a run to continue, or empty.
Trainer* make_trainer(const Registry& registry, const Words& words, const Words& overrides,
                      const std::string& init, const std::string& resumed, bool trusted) {
  const py::gil_scoped_release released;
  ConfigSources sources = read_sources(words, overrides);
  sources.trusted = trusted;
  if (!resumed.empty()) {
    const Config config = resumed_config(sources, resumed, registry);
    if (std::filesystem::exists(init) && !started_from(resumed, init))
      throw InputError(concat(resumed, " did not start from the weights that ", init,
                              " has; to go on with it, leave out init"));
    return new Trainer(config, &process_ranks());
  }
  if (!init.empty()) sources.inherited = inherited_options(init, registry);
  auto trainer = std::make_unique<Trainer>(Config(sources, registry), &process_ranks());
  if (!init.empty()) trainer->initialize_from(init);
  return trainer.release();
}

TrainingRun* make_run(Trainer& trainer, const std::string& folder, bool resume, bool quiet) try {
  const py::gil_scoped_release released;
  return new TrainingRun(trainer, folder,
                         {.resume = resume, .quiet = quiet, .catch_signals = false});
} catch (const FolderInUse& error) {
  throw InputError(concat(error.what(), "; ",
                          holds_run(folder) ? "continue it with resume=True, or " : "",
                          "choose another `out`"));
}

int run_launcher(const Registry& registry, Words words, const Words& self) {
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  const GuestScope guest;
  const MujocoErrorScope errors;
  on_warning({});
  return run_command_line(static_cast<int>(argv.size()), argv.data(), registry, self);
}

void bind_ranks(py::module_& module) {
  module.def("rank_count", [] { return process_ranks().size(); });
  module.def("abort_ranks", [] { process_ranks().abort(1); });
  module.def(
      "any_rank",
      [](bool vote) {
        double votes = vote ? 1 : 0;
        process_ranks().sum(std::span(&votes, 1));
        return votes > 0;
      },
      Released());
}

}  // namespace

void bind_training(py::module_& module) {
  py::class_<Registry>(module, "Registry")
      .def(py::init([](const py::object& tasks, const py::object& policy,
                       const py::object& value_function, const py::object& algorithm,
                       const py::object& make_guard) {
        Registry registry;
        add_python_tasks(registry, share(tasks));
        add_tensor_tasks(registry, share(tasks));
        add_python_networks(registry, share(policy), share(value_function));
        add_python_algorithm(registry, share(algorithm));
        add_host_guard(registry, share(make_guard));
        return registry;
      }));
  bind_ranks(module);
  module.def("launch", run_launcher, Released());

  Bound<Trainer>(module, "Trainer")
      .def(py::init(&make_trainer))
      .def("run_epoch",
           [](Trainer& trainer) {
             return to_dict(without_gil([&] { return trainer.run_epoch(); }));
           })
      .def("evaluate",
           [](Trainer& trainer, int64_t episodes, bool stochastic) {
             return to_dict(
                 without_gil([&] { return trainer.evaluate(episodes, stochastic); }).metrics());
           })
      .def(
          "resume",
          [](Trainer& trainer, const std::string& folder) {
            if (!trainer.is_fresh()) return;
            const auto [file, checkpoint] = find_checkpoint(folder);
            trainer.resume(checkpoint, file);
          },
          Released())
      .def("finished", &Trainer::finished)
      .def("unused_folder",
           [](const Trainer& trainer) {
             return trainer.ranks().broadcast(unused_folder(trainer.config().resolved()));
           })
      .def("models", &Trainer::models, Released());

  Bound<TrainingRun>(module, "TrainingRun")
      .def(py::init(&make_run), py::keep_alive<1, 2>())
      .def("next_epoch",
           [](TrainingRun& run) {
             const std::optional<Metrics> metrics = without_gil([&] { return run.next_epoch(); });
             if (!metrics) throw Error("the run has ended");
             return to_dict(*metrics);
           })
      .def("save", &TrainingRun::save, Released())
      .def("stop", &TrainingRun::stop, Released());
}

}  // namespace keel::python

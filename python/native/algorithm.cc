#include <c10/util/ScopeExit.h>

#include <keel/algos/for_spaces.h>
#include <keel/algos/trpo.h>
#include <keel/core/text.h>
#include <keel/experiments/settings/yaml.h>
#include <keel/python/native/bindings.h>
#include <keel/tensors/transfer.h>

namespace keel::python {
namespace {

// Python may keep any of these objects for longer than the trainer, whose parts they refer to.
struct Learner {
  [[nodiscard]] const Agent& agent() const {
    if (!live) throw Error("this algorithm's trainer is gone");
    return *live;
  }
  [[nodiscard]] const Batch& batch() const {
    if (current == nullptr) throw Error("a batch can be used only during its update");
    return *current;
  }
  [[nodiscard]] ValueFunction& critic(const std::string& name) const {
    return name.empty() ? agent().value_function : agent().critic(name);
  }

  Trpo::Options options;
  std::optional<Agent> live;
  const Batch* current = nullptr;
};

template <typename Piece>
struct Checked {
  [[nodiscard]] const Piece& operator*() const {
    if (learner->batch().steps_before != steps_before)
      throw Error("a surrogate or a Fisher product can be used only during its update");
    if (!piece) throw Error("this product has been released");
    return *piece;
  }

  std::shared_ptr<Learner> learner;
  std::optional<Piece> piece;
  int64_t steps_before = learner->batch().steps_before;
};

Setting values_of(Trpo::Options options) {
  return OptionReader::read({}, [&](OptionReader& reader) { options.declare(reader); });
}

class PythonAlgorithm : public Algorithm {
 public:
  PythonAlgorithm(const SharedObject& maker, const Trpo::Options& options, Setting values,
                  const Agent& agent)
      : learner_(std::make_shared<Learner>(Learner{options, agent})) {
    options.fisher.check(agent);
    // The class reads the values in use, where a null would stand for a rule.
    Trpo::Options in_use = for_spaces(options, agent.context.spaces);
    in_use.max_kl = in_use.first_kl(agent.context.spaces);
    in_use.cg.damping = in_use.cg.damping_in_use();
    in_use.surrogate.entropy_bonus = in_use.surrogate.entropy_bonus.value_or(0);
    values.merge(values_of(in_use));
    const py::gil_scoped_acquire gil;
    try {
      driver_ = share(call(*maker, "make", learner_, to_value(values)));
    } catch (...) {
      learner_->live.reset();
      throw;
    }
  }
  ~PythonAlgorithm() override { learner_->live.reset(); }

  Metrics update(const Batch& batch) override {
    learner_->current = &batch;
    const auto leave = c10::make_scope_exit([&] { learner_->current = nullptr; });
    const py::gil_scoped_acquire gil;
    Metrics metrics;
    for (const auto& [name, value] :
         call(*driver_, "update").cast<std::vector<std::pair<std::string, double>>>())
      metrics.set(name, value);
    return metrics;
  }

  void visit(const State& state) override {
    const py::gil_scoped_acquire gil;
    std::string bytes = state.saving() ? call(*driver_, "save").cast<std::string>() : "";
    state.add_blob("attributes", bytes);
    if (state.loading()) call(*driver_, "load", py::bytes(bytes));
  }

 private:
  std::shared_ptr<Learner> learner_;
  SharedObject driver_;
};

template <typename Options>
Options changed(Options options, const Words& changes) {
  if (!changes.empty())
    OptionReader::read(parse_overrides(changes),
                       [&](OptionReader& reader) { options.declare(reader); });
  return options;
}

py::dict batch_fields(const Learner& learner) {
  using namespace py::literals;  // NOLINT(google-build-using-namespace)
  const Batch& batch = learner.batch();
  py::dict costs;
  for (const auto& [name, column] : batch.costs) costs[py::str(name)] = to_python(column);
  return py::dict("states"_a = batch.states, "actions"_a = to_python(batch.actions),
                  "rewards"_a = to_python(batch.rewards), "endings"_a = to_python(batch.endings),
                  "costs"_a = costs, "environments"_a = batch.rows / batch.rows_per_environment,
                  "steps_before"_a = batch.steps_before, "kl_share"_a = batch.kl_share,
                  "max_kl"_a = learner.options.kl_for(batch, learner.agent().context.spaces),
                  "gae_lambda"_a = learner.options.advantages.lambda_for(batch),
                  "is_discrete"_a = learner.agent().context.spaces.choices > 0);
}

Tensor column_of(const py::object& given, const States& states, const char* name) {
  const Tensor column = to_tensor(given).detach();
  if (column.sizes() != at::IntArrayRef{states.rows()}) {
    throw InputError(concat(name, " must have the shape [", states.rows(),
                            "], one for each row, not ", c10::str(column.sizes())));
  }
  return column.to(states.observations.device(), at::kFloat);
}

py::tuple estimate(const Learner& learner, const py::object& rewards, const std::string& critic,
                   const Words& changes) {
  const Batch& batch = learner.batch();
  const Tensor column = column_of(rewards, batch.states, "rewards");
  const Samples samples = without_gil([&] {
    return fit_and_estimate(batch, download(column), learner.critic(critic), learner.agent(),
                            changed(learner.options.advantages, changes));
  });
  return py::make_tuple(to_python(samples.advantages), to_python(samples.returns),
                        to_dict(samples.metrics), samples.is_fitted);
}

void bind_states(py::module_& module) {
  py::class_<States>(module, "States")
      .def("fields",
           [](const States& states) {
             return py::make_tuple(to_python(states.observations), to_list(states.images),
                                   to_optional(states.action_mask), to_python(states.times));
           })
      .def("is_ordered", [](const States& states) { return states.places.defined(); })
      .def("select", [](const States& states, const py::object& rows, int64_t sequence) {
        States some = states.select(to_tensor(rows));
        if (some.places.defined()) some.sequence = sequence;
        return some;
      });
}

void bind_surrogate_and_fisher(py::module_& module) {
  using Shared = std::shared_ptr<Learner>;
  py::class_<Checked<Surrogate>>(module, "Surrogate")
      .def(py::init([](const Shared& learner, const py::object& advantages, const Words& changes) {
        const Batch& batch = learner->batch();
        const Samples samples{batch.states,
                              batch.actions,
                              column_of(advantages, batch.states, "advantages"),
                              {},
                              0,
                              {}};
        return without_gil([&] {
          return Checked<Surrogate>{
              learner,
              Surrogate(learner->agent(), samples, changed(learner->options.surrogate, changes))};
        });
      }))
      .def("gradient",
           [](const Checked<Surrogate>& self) {
             return to_python(without_gil([&] { return (*self).gradient(); }));
           })
      .def(
          "entropy", [](const Checked<Surrogate>& self) { return (*self).report({})["entropy"]; },
          Released())
      .def("measure", [](const Checked<Surrogate>& self, const py::object& candidate) {
        const Tensor weights = to_tensor(candidate).detach();
        const Trial trial = without_gil([&] { return (*self)(weights); });
        return std::pair(trial.improvement, trial.kl);
      });
  py::class_<Checked<FisherProduct>>(module, "FisherProduct")
      .def(py::init([](const Shared& learner, const States& states, const Words& changes) {
        return without_gil([&] {
          const Samples samples{states, {}, {}, {}, 0, {}};
          return new Checked<FisherProduct>{
              learner,
              FisherProduct(learner->agent(), samples, changed(learner->options.fisher, changes))};
        });
      }))
      .def("multiply",
           [](const Checked<FisherProduct>& self, const py::object& given) {
             const Tensor vector = to_tensor(given).detach();
             return to_python(without_gil([&] { return (*self)(vector); }));
           })
      .def("release", [](Checked<FisherProduct>& self) { self.piece.reset(); });
}

}  // namespace

void add_python_algorithm(Registry& registry, const SharedObject& maker) {
  const bool is_missing = maker->is_none();
  const std::string defaults = is_missing ? "" : maker->attr("defaults").cast<std::string>();
  const std::string name = is_missing ? "" : maker->attr("name").cast<std::string>();
  const auto read = [=](OptionReader& reader) -> Registry::Maker<Algorithm, Agent> {
    if (is_missing && reader.given("name") != nullptr)
      reader.refuse("name",
                    "that stands for a keel.Algorithm, which only its program has; there, pass its "
                    "class to keel.train, with resume=True");
    Trpo::Options options;
    options.declare(reader);
    Setting values = values_of(options);
    const Setting all = parse_yaml(defaults, "");
    for (Setting own : is_missing ? std::vector<Setting>() : all.find("algo")->children) {
      const std::string key = own.key;
      if (values.find(key) != nullptr) continue;
      reader.add(key, own, "An attribute of the class");
      values.set(key, own);
    }
    std::string stated = name;
    reader.add("class", stated, "The name of the keel.Algorithm. Keel fills it in");
    if (stated != name) reader.refuse("class", "the class that was given is " + name);
    return [=](const Agent& agent) {
      return std::make_unique<PythonAlgorithm>(maker, options, values, agent);
    };
  };
  registry.add_algorithm({.name = "python",
                          .help = "A keel.Algorithm, given in Python",
                          .read = read,
                          .other_defaults = defaults,
                          .presets_of = "trpo"});
}

void bind_algorithm(py::module_& module) {
  bind_states(module);
  py::class_<Learner, std::shared_ptr<Learner>>(module, "Learner")
      .def("parameters",
           [](const Learner& self) { return to_python(self.agent().policy.parameters().detach()); })
      .def("batch", batch_fields)
      .def("next_states", [](const Learner& self) { return self.batch().next_states(); })
      .def(
          "add_critic",
          [](const Learner& self, const std::string& name) {
            static_cast<void>(self.critic(name));
          },
          Released())
      .def("estimate", estimate)
      .def("distribution",
           [](const Learner& self, const py::object& given, const States& states) {
             const Tensor weights = to_tensor(given);
             const Distribution result =
                 without_gil([&] { return self.agent().policy.distribution(weights, states); });
             return py::make_tuple(to_python(result.location()), to_optional(result.log_std()));
           })
      .def("values",
           [](const Learner& self, const States& states, const std::string& critic) {
             return to_python(without_gil([&] { return self.critic(critic).predict(states); }));
           })
      .def("fit",
           [](const Learner& self, const States& states, const py::object& returns,
              const std::string& critic) {
             const Tensor targets = column_of(returns, states, "returns");
             without_gil(
                 [&] { self.critic(critic).fit(states, targets, self.batch().steps_before); });
           })
      .def("mean_over_ranks", [](const Learner& self, const py::object& given) {
        const Tensor local = to_tensor(given);
        return to_python(without_gil([&] { return self.agent().context.mean_over_ranks(local); }));
      });
  bind_surrogate_and_fisher(module);
}

}  // namespace keel::python

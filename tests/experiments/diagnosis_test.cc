#include <keel/experiments/diagnosis.h>

#include <keel/core/text.h>
#include <keel/core/warnings.h>

#include "support/tensor_fixtures.h"

namespace keel {
namespace {

// What 60 epochs say of a run that is not learning.
std::vector<std::string> reasons(const Counter::Script& script, Config::Overrides overrides = {}) {
  std::vector<std::string> said;
  on_warning([&](const std::string& warning) {
    if (warning.find("not learning") != std::string::npos) said.push_back(warning);
  });
  overrides.emplace_back("sampler.batch_steps=400");
  Trainer trainer(scripted_config("trpo", script, overrides));
  run_epochs(trainer, 60);
  on_warning({});
  return said;
}

TEST(Diagnosis, NamesTheReasonOnce) {
  EXPECT_THAT(reasons([](double&, double) { return Step{-1}; }),
              ElementsAre(HasSubstr("no reward has ever varied")));
  Random random(1, "rewards");
  EXPECT_THAT(reasons([&](double&, double action) { return Step{action + random.normal()}; },
                      {"policy.initial_log_std=-9", "threads=1"}),
              ElementsAre(HasSubstr("noise has collapsed")));
  EXPECT_THAT(reasons([&](double&, double) { return Step{random.normal(), true}; }, {"threads=1"}),
              ElementsAre(HasSubstr("explains nothing")));
}

TEST(Diagnosis, SpeaksAtTheEndOfAShortRunAndNotForAQuickOrAStoredSuccess) {
  const auto said = [](int epochs, double first, double later, bool began_untrained) {
    Bandit bandit(Spaces::discrete(Box::symmetric(5), 2));
    std::ranges::fill(bandit.batch.host.rewards, static_cast<float>(later));
    Diagnosis diagnosis(bandit.context.spaces);
    std::string all;
    for (int epoch = 1; epoch <= epochs; ++epoch) {
      const Metrics metrics = {{"entropy", 0}, {"return_mean", epoch < 4 ? first : later}};
      all += join(diagnosis.add(bandit.batch.host, metrics, {began_untrained, epoch == epochs},
                                bandit.ranks));
    }
    return all;
  };
  EXPECT_THAT(said(12, 0, 0, true), HasSubstr("no reward has ever varied"));
  EXPECT_THAT(said(50, 20, 20, true), HasSubstr("Set algo.entropy_bonus"));
  EXPECT_EQ(said(50, 10, 20, true), "");
  EXPECT_EQ(said(50, 20, 20, false), "");
}

TEST(Diagnosis, IsSilentWhileARunLearns) {
  EXPECT_THAT(reasons([](double&, double action) { return Step{action, true}; }), ElementsAre())
      << "though its critic has nothing to explain";
  EXPECT_THAT(reasons([](double&, double action) { return Step{1, action < 0}; }), ElementsAre())
      << "though its rewards are all alike";
}

}  // namespace
}  // namespace keel

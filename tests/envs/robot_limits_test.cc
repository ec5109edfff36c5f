// Costs and terminations at every physics step, and what follows an episode or a run.
#include <cmath>

#include <keel/envs/robot/robot.h>

#include "support/robot_fixture.h"

namespace keel {
namespace {

class RobotLimits : public RobotTask {
 protected:
  static constexpr const char* kQuiet = "reset_noise: {position: 0, velocity: 0}";

  EnvironmentRunner start(const std::string& changes, double progress = 1) {
    return {task(concat('{', kQuiet, ", ", changes, '}')), Random(1, "test"), progress};
  }
};

// A stiff servo rings within each action, beside a ball that bounces.
TEST_F(RobotLimits, ACostIsItsPeakOverThePhysicsStepsOfPlainMujoco) {
  for (const std::string integrator : {"Euler", "implicitfast", "RK4"}) {
    write_model(R"(<position joint="arm" kp="9000" gear="2" ctrlrange="-1 1"/>)",
                concat(R"(<option gravity="0 0 -10" integrator=")", integrator, R"("/><worldbody>
      <geom type="plane" size="0 0 1" pos="0 0 -900"/>
      <body name="arm" pos="2 0 0"><joint name="arm" type="slide" axis="1 0 0" damping="20" actuatorfrcrange="-9e3 9e3"/><geom size="0.05" mass="1"/></body>
      <body pos="5 0 -899.8"><freejoint/><geom name="ball" size="0.1" solref="-2e5 -10"/></body></worldbody>)"));
    EnvironmentRunner runner =
        start(R"(frame_skip: 20, signals: {torque: {read: joint_torque, of: arm}}, costs: [
        {name: torque, value: abs(torque)}, {name: speed, read: body_velocity, of: arm, axes: x},
        {name: rate, read: joint_position, of: arm, as: rate}, {name: hit, read: contact_force, of: ball, axes: z}])");
    const mjModel& model = dynamic_cast<Robot&>(runner.environment()).model();
    const Data plain = make_data(model);
    Random random(1, "actions");
    double hardest = 0;
    for (int step = 0; step < 30; ++step) {
      const auto action = static_cast<float>(random.uniform(-1, 1));
      plain->ctrl[0] = action;
      std::vector<double> peaks(4, -kInfinity);
      for (int frame = 0; frame < 20; ++frame) {
        mj_forward(&model, plain.get());
        std::array<mjtNum, 6> force{};
        if (plain->ncon > 0) mj_contactForce(&model, plain.get(), 0, force.data());
        const double torque = std::abs(plain->qfrc_actuator[1]);
        const double before = plain->qpos[1];
        mj_step(&model, plain.get());
        const std::array now = {torque, plain->qvel[1], (plain->qpos[1] - before) / 0.002,
                                force[0]};
        std::ranges::transform(peaks, now, peaks.begin(), std::ranges::max);
      }
      runner.step(std::array{action});
      ASSERT_THAT(runner.episode().channels(), near(peaks, 1e-5)) << integrator << step;
      hardest = std::max(hardest, peaks[3]);
    }
    EXPECT_GT(hardest, 200);
    EXPECT_THAT(check_environment(task("{costs: [{name: a, read: joint_position, as: rate}]}")),
                testing::IsEmpty());
  }
}

TEST_F(RobotLimits, ATerminationSeesAPeakThatAStoredRunDoesNot) {
  write_model();
  const std::string fast =
      R"(frame_skip: 500, terminations: [{read: joint_velocity, range: [-2, 2]}],
      costs: [{name: fell, value: 1 - alive}], signals: {alive: {read: healthy}})";
  EnvironmentRunner runner = start(fast);
  EXPECT_TRUE(runner.step(std::array{0.F}).terminated);
  EXPECT_EQ(runner.episode().channels()[0], 1);
  EXPECT_FALSE(start(fast + ", revision: 1").step(std::array{0.F}).terminated);
  EXPECT_THAT(warnings(concat('{', fast, ", revision: 1}")),
              ElementsAre(HasSubstr("may miss peaks")));
}

TEST_F(RobotLimits, ADelayThatNoPhysicsStepCanHoldIsRefused) {
  write_model();
  EXPECT_THAT(complaint("{timestep: 0.01, actions: [{delay: 0.004}]}"),
              HasSubstr("rounds to no physics step of 0.01 s; set a shorter `timestep`"));
  EnvironmentRunner runner =
      start("timestep: 0.004, actions: [{delay: 0.004}], observations: [{value: dt}]");
  EXPECT_THAT(seen(runner), near({0.02}));
}

TEST_F(RobotLimits, ActionsCanBeChangesToTheLastTarget) {
  write_model();
  const std::string changes =
      "actions: [{scale: 0.4, delta: true}], observations: [{read: target}]";
  EnvironmentRunner runner = start(changes);
  for (const auto& [action, target] :
       {std::pair{1.F, 1.4}, {1, 1.8}, {1, 2}, {-0.5, 1.8}, {0, 1.8}}) {
    runner.step(std::array{action});
    EXPECT_THAT(seen(runner), near({target}));
    EXPECT_NEAR(dynamic_cast<Robot&>(runner.environment()).data().ctrl[0], target, 1e-9);
  }
  runner.reset();
  EXPECT_THAT(seen(runner), near({1}));
  EXPECT_THAT(check_environment(task(concat('{', changes, '}'))), testing::IsEmpty());
}

TEST_F(RobotLimits, NoiseCanBeGaussianAndABiasLastsAnEpisode) {
  write_model();
  const std::string noisy = "observations: [{value: 0, noise_std: 2}, {value: '[0, 0]', bias: 3}]";
  EnvironmentRunner runner = start(noisy);
  const std::vector<double> first = seen(runner);
  double squares = 0;
  int far = 0;
  for (int step = 0; step < 4000; ++step) {
    runner.step(std::array{0.F});
    squares += seen(runner)[0] * seen(runner)[0];
    far += std::abs(seen(runner)[0]) > 4 ? 1 : 0;
    ASSERT_EQ(seen(runner)[2], first[2]);
  }
  EXPECT_NEAR(std::sqrt(squares / 4000), 2, 0.1);
  EXPECT_NEAR(far / 4000.0, 0.0455, 0.015);
  runner.reset();
  EXPECT_TRUE(first[1] != first[2] && seen(runner)[2] != first[2] && std::abs(first[2]) <= 3);
  EXPECT_THAT(check_environment(task(concat('{', noisy, '}'))), testing::IsEmpty());
}

TEST_F(RobotLimits, ProgressReachesCommandsEventsAndFormulas) {
  write_model();
  const std::string curriculum =
      R"(commands: {goal: {uniform: [[2 * progress, 2 * progress], [-1, -1]]}},
      events: [{set: joint_position, uniform: 'min(progress, 0.5)'}],
      observations: [{value: goal}, {read: joint_position}, {value: '[progress, atan2(1, -1) / pi, floor(-0.5)]'}])";
  EXPECT_THAT(seen(start(curriculum, 0.25)), near({0.5, -1, 0.25, 0.25, 0.75, -1}));
  EXPECT_THAT(seen(start(curriculum)), near({2, -1, 0.5, 1, 0.75, -1}));
  EXPECT_THAT(seen(start("signals: {progress: 7}, observations: [{value: progress}]")), near({7}));
  EXPECT_THAT(complaint("{events: [{add: body_mass, uniform: [-9 * progress, 0]}]}"),
              HasSubstr("can take the body_mass"));
  EXPECT_THAT(complaint("{events: [{add: body_mass, uniform: [progress, 0.5]}]}"),
              HasSubstr("at a progress of 0.501"));
  EXPECT_THAT(complaint("{events: [{add: body_mass, uniform: [0, time]}]}"),
              HasSubstr("a formula of progress"));
  EXPECT_THAT(complaint("{events: [{add: body_mass, log_uniform: [1, 2]}]}"),
              HasSubstr("log_uniform is [1, 2]; there is no such key"));
}

}  // namespace
}  // namespace keel

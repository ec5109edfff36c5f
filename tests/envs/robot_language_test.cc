#include <cmath>
#include <set>

#include <keel/envs/robot/report.h>

#include "support/robot_fixture.h"

namespace keel {
namespace {

using RobotLanguage = RobotTask;

TEST_F(RobotLanguage, AnActionIsScoredOnTheCommandThatThePolicySaw) {
  write_model();
  EnvironmentRunner runner(
      task(
          R"({commands: {goal: {uniform: [[1, 2], [5, 5]], every: 0.03, zero: 0.5}}, observations: [{value: 2 * goal}],
      rewards: [{value: "goal[0]"}, {value: "goal[0]", as: rate}]})"),
      Random(1, "test"));
  int zeros = 0;
  for (int step = 1; step < 600; ++step) {
    const std::vector<double> before = seen(runner);
    ASSERT_NEAR(runner.step(std::array{0.F}).reward, before[0] / 2, 1e-9);
    ASSERT_EQ(runner.episode().observation()[1], 10)
        << "equal ends hold it, whatever its chance of 0";
    ASSERT_TRUE(step % 3 == 0 || seen(runner) == before);
    zeros += runner.episode().observation()[0] == 0 ? 1 : 0;
  }
  EXPECT_NEAR(zeros, 300, 70);
}

TEST_F(RobotLanguage, NamedTermsAreChannelsAndTheFloorComesBeforeTheEnding) {
  write_model();
  EnvironmentRunner runner(
      task(R"({signals: {alive: {read: healthy}}, reward_floor: -1, termination_reward: -10,
      rewards: [{name: late, value: time / dt, weight: -0.4}, {value: alive / 10}], costs: [{name: effort, read: action, as: square}],
      info: [{name: both, value: [1, pi]}], terminations: [{value: time > 2.5 * dt}]})"),
      Random(1, "test"));
  EXPECT_THAT(runner.spaces().channels.columns(),
              ElementsAre("cost/effort", "reward/late", "info/both"));
  EXPECT_NEAR(runner.step(std::array{0.5F}).reward, -0.3, 1e-12);
  EXPECT_THAT(std::vector(runner.episode().channels().begin(), runner.episode().channels().end()),
              near({0.25, -0.4, 1 + M_PI}));
  EXPECT_FALSE(runner.step(std::array{0.F}).terminated);
  const Step last = runner.step(std::array{0.F});
  EXPECT_TRUE(last.terminated);
  EXPECT_EQ(last.reward, -11);
}

TEST_F(RobotLanguage, ObservationsHaveNoiseHistoryAndAnAudience) {
  write_model();
  EnvironmentRunner runner(
      task(
          R"({observations: [{value: "[time, -time] / dt", history: 3}, {value: 5, noise: 0.5}, {value: 7, only: critic}, {value: 8, only: policy}]})"),
      Random(1, "test"));
  runner.step(std::array{0.F});
  runner.step(std::array{0.F});
  EXPECT_THAT(std::vector(runner.episode().critic_observation().begin(),
                          runner.episode().critic_observation().end()),
              near({2, -2, 1, -1, 0, 0, 5, 7}));
  std::set<double> noisy;
  for (int i = 0; i < 200; ++i) {
    runner.reset();
    ASSERT_THAT(seen(runner), near({0, 0, 0, 0, 0, 0, 5, 8}, 0.5));
    noisy.insert(runner.episode().observation()[6]);
  }
  EXPECT_GT(*noisy.rbegin() - *noisy.begin(), 0.9);
}

TEST_F(RobotLanguage, ActionsHaveAScaleAClipAndADelay) {
  write_model(R"(<motor name="a" joint="lift"/><motor name="b" joint="lift" ctrlrange="1 5"/>)",
              R"(<keyframe><key name="k" ctrl="0.5 1"/></keyframe>)");
  EnvironmentRunner runner(
      task(
          R"({keyframe: k, actions: [{of: a, scale: 2, clip: 3}, {of: b, range: full, delay: 0.014}], reset_noise: {velocity: 0},
      observations: [{read: actuator_force}, {read: joint_velocity}]})"),
      Random(1, "test"));
  runner.step(std::array{9.F, 9.F});
  EXPECT_THAT(
      std::vector(runner.episode().observation().begin(), runner.episode().observation().end() - 1),
      near({6.5, 3}));
  runner.step(std::array{-0.25F, -1.F});
  const double mass = 1000 * 4 * M_PI / 3 * 0.05 * 0.05 * 0.05;
  EXPECT_THAT(seen(runner), near({0, 5, 0.002 * (5 * 6.5 + 7 * 3 + 3 * 5) / mass}));
}

TEST_F(RobotLanguage, AFaultHasItsFileLineAndColumn) {
  write_model();
  const auto fault = [&](const std::string& lines) {
    return message_of(
        [&] { builtin_task("robot", "model: robot/robot.xml\n" + lines, folder_ / "a.yaml"); });
  };
  EXPECT_THAT(fault("signals:\n  speed: {read: joint_velocity}\n  fast: 2 * sped"),
              AllOf(HasSubstr("a.yaml:4:13: signals.fast"), HasSubstr("did you mean speed?")));
  EXPECT_THAT(fault("observations: [{value: \"1 + (2\"}]"), HasSubstr("a.yaml:2:29: "));
  EXPECT_THAT(fault("observations:\n  - {read: joint_position, of: [lift, \"x*\"]}"),
              HasSubstr("a.yaml:3:40: "));
  EXPECT_THAT(fault("signals:\n  a: >\n    1 +\n    b"),
              AllOf(HasSubstr("a.yaml:3: "), HasSubstr("at character 5")));
  EXPECT_THAT(fault("observations: [{value: clip(1, 2, 3)}]"), HasSubstr("in quotes"));
  EXPECT_THAT(fault("observations: [{value: 1, histroy: 2}]"), HasSubstr("did you mean history?"));
  EXPECT_THAT(fault("signals: {time: 1}"), HasSubstr("already know that name"));
  EXPECT_THAT(fault("commands: {a: {uniform: [2, 1]}}"), HasSubstr("low at most high"));
  EXPECT_THAT(fault("actions: [{delay: 5}]"), HasSubstr("limit of 100 actions"));
  EXPECT_THAT(complaint("{signals: {a: {read: healthy}, b: 1 - a}, terminations: [{value: b}]}"),
              HasSubstr("what defines it"));
  EXPECT_THAT(complaint("{costs: [{name: a, value: 1}, {name: a, value: 2}]}"),
              HasSubstr("another cost has that name"));
  EXPECT_THAT(warnings("{terminations: [{value: time < 1}]}"),
              ElementsAre(HasSubstr("true from the start")));
  std::string doubling = "signals:\n  s0: \"[1, 1]\"\n";
  for (int i = 1; i < 40; ++i) doubling += concat("  s", i, ": \"[s", i - 1, ", s", i - 1, "]\"\n");
  EXPECT_THAT(fault(doubling), HasSubstr("limit of 1,000,000"));
}

TEST_F(RobotLanguage, AFormulaThatGivesNanNamesItsTerm) {
  write_model();
  for (const auto& [entry, name] :
       {std::pair{"rewards: [{name: root, value: 1 + left}]", "the reward root"},
        {"observations: [{value: left}]", "the observation left"},
        {"costs: [{name: c, value: left > 0}]", "the cost c"},
        {"terminations: [{value: left > 9}]", "the termination left > 9"}}) {
    EnvironmentRunner runner(task(concat("{signals: {left: sqrt(0.505 - time)}, ", entry, '}')),
                             Random(1, "test"));
    EXPECT_THAT(
        message_of([&] {
          for (int i = 0; i < 60; ++i) runner.step(std::array{0.F});
        }),
        AllOf(HasSubstr(concat(name, " is NaN, 0.510 s into")), HasSubstr("not finite is left")));
  }
}

TEST_F(RobotLanguage, AUrdfGetsActuatorsAFloorAndAFreeJoint) {
  const std::string mass =
      R"(<inertial><mass value="1"/><inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial>)";
  folder_.write("leg.urdf", concat(R"(<robot name="leg"><link name="hip">)", mass,
                                   R"(</link><link name="shin">)", mass, R"(</link>
      <link name="foot"><collision><geometry><box size="1 1 0.2"/></geometry></collision></link>
      <joint name="knee" type="prismatic"><parent link="hip"/><child link="shin"/><axis xyz="0 0 -1"/><limit lower="0.2" upper="0.8" effort="90" velocity="1"/></joint>
      <joint name="ankle" type="fixed"><parent link="shin"/><child link="foot"/></joint></robot>)"));
  const std::string leg =
      "{model: leg.urdf, free_joint: hip, floor: true, reset_noise: {position: 0, velocity: 0}, ";
  const std::string servo = "actuators: [{kp: 981, kv: 50}]";
  EXPECT_THAT(complaint(leg + servo + '}'), HasSubstr("set the joints in `pose`"));
  EnvironmentRunner runner(
      task(concat(leg, servo, R"(, pose: [{of: knee, position: 0.5}], actions: [{scale: 0.1}],
      observations: [{read: body_height, of: hip}, {read: contact, of: foot, with: floor}]})")),
      Random(1, "test"));
  EXPECT_NEAR(runner.episode().observation()[0], 0.6, 1e-9);
  for (int i = 0; i < 300; ++i) runner.step(std::array{1.F});
  EXPECT_THAT(seen(runner), near({0.7 - 0.01, 1}, 1e-3));
  EnvironmentRunner motor(
      task(leg + "actuators: [{type: motor}], observations: [{read: actuator_force}]}"),
      Random(1, "test"));
  motor.step(std::array{0.5F});
  EXPECT_EQ(motor.episode().observation()[0], 45);
}

TEST_F(RobotLanguage, AKeyframeSurvivesAddedJointsAndActuators) {
  write_model(
      kServo,
      R"(<worldbody><body name="loose" pos="2 0 1"><geom size="0.1"/><body><joint name="lid"/><geom size="0.05"/></body></body></worldbody>
      <keyframe><key name="k" qpos="1.5 0.3" ctrl="1.5"/></keyframe>)");
  EnvironmentRunner runner(
      task("{keyframe: k, free_joint: loose, actuators: [{of: lid, kp: 1}], actions: [{of: lid, "
           "scale: 1}], reset_noise: {position: 0, velocity: 0}}"),
      Random(1, "test"));
  for (int i = 0; i < 20; ++i) runner.step(std::array{0.F, 0.F});
  EXPECT_THAT(seen(runner), near({1.5, 2, 0, 1, 1, 0, 0, 0, 0.3}));
}

TEST_F(RobotLanguage, TheReportShowsTheLayoutAndWarnsOfConstantTerms) {
  write_model();
  const auto robot =
      task(
          R"({pose: [{position: 1}], observations: [{read: joint_position, history: 2}, {value: 2 * action, name: last}],
      rewards: [{name: effort, value: action^2, weight: -3}, {name: never, value: time > 50}, {read: healthy}]})")
          .make();
  const RobotReport report = report_on(dynamic_cast<Robot&>(*robot), 1000);
  EXPECT_THAT(report.text, AllOf(testing::ContainsRegex("joint_position +0:2 +2\n +last +2:3"),
                                 testing::ContainsRegex("reward/effort +0 +0 +-(0.9|1)")));
  EXPECT_THAT(report.warnings, ElementsAre(HasSubstr("the reward never never changed")));
}

TEST_F(RobotLanguage, WhatIsAddedTakesNoneOfTheModelsDefaults) {
  const auto trajectory = [&](const std::string& defaults) {
    write_model(R"(<motor joint="lift" ctrlrange="0 1" class="plain"/>)",
                concat(R"(<option gravity="2 0 -10"/><default>)", defaults, R"(
        <default class="plain"><geom euler="0 0 0" friction="1"/><general delay="0" nsample="0" armature="0"/></default></default>
        <worldbody><body name="crate" pos="2 0 1"><geom class="plain" type="box" size=".1 .1 .1"/>
        <body><joint name="lid" range="-9 9" actuatorfrcrange="-0.01 0.01"/><geom class="plain" size="0.05"/></body></body></worldbody>)"));
    EnvironmentRunner runner(
        task(
            R"({floor: true, free_joint: crate, actuators: [{of: lid, type: velocity, kv: 1}], actions: [{of: lid, scale: 50}],
        observations: [{read: joint_position, of: [root, lid]}, {read: actuator_force, of: lid}]})"),
        Random(1, "test"));
    for (int i = 0; i < 20; ++i) runner.step(std::array{0.F, 1.F});
    return seen(runner);
  };
  const std::vector<double> plain = trajectory("");
  EXPECT_EQ(plain.back(), 0.01);
  EXPECT_THAT(
      trajectory(
          R"(<geom euler="90 0 0" friction="0.01"/><general delay="0.02" nsample="20" armature="1"/>)"),
      near(plain, 1e-6));
  EXPECT_THAT(warnings("{actuators: [{of: lift, kp: 1}], actions: [{scale: 1}]}"),
              ElementsAre(HasSubstr("now has two actuators")));
}

TEST_F(RobotLanguage, EntriesThatCanDoNothingGetAWarning) {
  write_model(
      kServo,
      R"(<worldbody><body name="ghost"><geom size="1" contype="0" conaffinity="0"/></body></worldbody>)");
  EXPECT_THAT(warnings("{commands: {go: {uniform: 1}, goal: {uniform: 1}}, observations: [{value: "
                       "2*goal}, {read: contact, of: [car, ghost]}]}"),
              ElementsAre(HasSubstr("body ghost cannot collide"),
                          AllOf(HasSubstr("commands.go is"), HasSubstr("no formula uses"))));
}

}  // namespace
}  // namespace keel

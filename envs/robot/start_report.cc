#include <keel/envs/robot/start_report.h>

#include <algorithm>
#include <cmath>

#include <keel/core/text.h>
#include <keel/envs/mujoco/error_scope.h>

namespace keel {
namespace {

std::string called(const mjModel& model, mjtObj type, int id) {
  const std::string name = name_of(model, type, id);
  return concat(mju_type2Str(type), ' ', name.empty() ? concat("number ", id) : name);
}

std::string deepest_overlap(const mjModel& model, const mjData& data) {
  constexpr double kSoftness = 0.02;  // A keyframe may have its soft feet sunk this far.
  constexpr double kTolerance = 0.001;
  const mjContact* deepest = nullptr;
  for (const mjContact& contact : std::span(data.contact, data.ncon)) {
    if (contact.geom[0] < 0 || contact.geom[1] < 0) continue;
    const auto root = [&](int side) {
      return model.body_rootid[model.geom_bodyid[contact.geom[side]]];
    };
    if (-contact.dist < (root(0) == root(1) ? kTolerance : kSoftness)) continue;
    if (deepest == nullptr || contact.dist < deepest->dist) deepest = &contact;
  }
  if (deepest == nullptr) return "";
  const auto body = [&](int side) {
    return called(model, mjOBJ_BODY, model.geom_bodyid[deepest->geom[side]]);
  };
  return concat("at the start, ", body(0), " is ", format_fixed(-1000 * deepest->dist, 1),
                " mm inside ", body(1),
                ", so they are forced apart; change the pose, or keep them from colliding");
}

}  // namespace

RobotReport report_on_start(const RobotOptions& options) {
  const MujocoErrorScope errors;
  const mjModel& model = *options.model;
  const Data data = make_data(model);
  Random unused(0, "start");
  options.start.apply(model, *data, {}, unused);
  for (size_t i = 0; i < options.controls.size(); ++i) data->ctrl[i] = options.controls[i].at(0);
  mj_forward(&model, data.get());
  RobotReport report;
  if (const std::string overlap = deepest_overlap(model, *data); !overlap.empty())
    report.warnings.push_back(overlap);

  constexpr double kMostSteps = 10'000;
  const auto steps = std::lround(std::clamp(1 / model.opt.timestep, 1.0, kMostSteps));
  for (int64_t step = 0; step < steps; ++step) mj_step(&model, data.get());
  std::vector<mjtNum> moves(model.nv);
  mj_differentiatePos(&model, moves.data(), 1, options.start.qpos().data(), data->qpos);
  const auto describe = [&](int dof) {
    const int joint = model.dof_jntid[dof];
    const bool slides = model.jnt_type[joint] == mjJNT_SLIDE ||
                        (model.jnt_type[joint] == mjJNT_FREE && dof < model.jnt_dofadr[joint] + 3);
    return concat(called(model, mjOBJ_JOINT, joint), " by ", format_fixed(std::abs(moves[dof]), 3),
                  slides ? " m" : " rad");
  };
  const std::string span = format_fixed(static_cast<double>(steps) * model.opt.timestep, 1) + " s";
  const auto furthest = std::ranges::max_element(moves, {}, [](double x) { return std::abs(x); });
  report.text = concat("In ", span, " of zero actions, the furthest move is of ",
                       describe(static_cast<int>(furthest - moves.begin())), "\n\n");
  for (int id = 0; id < model.nactuator; ++id) {
    if (!position_servo(model, id) || model.actuator_trntype[id] > mjTRN_JOINTINPARENT) continue;
    const int joint = model.actuator_trnid[2 * id];
    const int dof = model.jnt_dofadr[joint];
    if (std::abs(moves[dof]) < (model.jnt_type[joint] == mjJNT_SLIDE ? 0.05 : 0.3)) continue;
    report.warnings.push_back(concat(span, " of zero actions moves ", describe(dof),
                                     ", though it has a position servo; set it in `pose` so that "
                                     "the servo holds it, or raise kp"));
    break;
  }
  return report;
}

}  // namespace keel

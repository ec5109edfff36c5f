#include <keel/envs/robot/start_pose.h>

#include <algorithm>
#include <cmath>

#include <keel/core/text.h>

namespace keel {
namespace {

int read_keyframe(OptionReader& reader, const mjModel* model) {
  std::string name;
  reader.add("keyframe", name, "The keyframe that episodes start from; empty is the model's pose");
  if (name.empty() || model == nullptr) return -1;
  const int id = mj_name2id(model, mjOBJ_KEY, name.c_str());
  if (id < 0) reader.refuse("keyframe", no_such("keyframe", name, object_names(*model, mjOBJ_KEY)));
  return id;
}

// Raises or lowers a free body until its lowest solid geom touches a plane.
void set_down(const mjModel& model, int joint, std::vector<double>& qpos) {
  constexpr double kFar = 1e6;
  const Data data = make_data(model);
  std::ranges::copy(qpos, data->qpos);
  mj_kinematics(&model, data.get());
  double gap = kFar;
  for (int plane = 0; plane < model.ngeom; ++plane) {
    for (int geom = 0; model.geom_type[plane] == mjGEOM_PLANE && geom < model.ngeom; ++geom) {
      const bool is_solid = (model.geom_contype[geom] | model.geom_conaffinity[geom]) != 0;
      if (!is_solid || model.body_rootid[model.geom_bodyid[geom]] != model.jnt_bodyid[joint])
        continue;
      gap = std::min(gap, mj_geomDistance(&model, data.get(), plane, geom, kFar, nullptr));
    }
  }
  if (gap < kFar) qpos[model.jnt_qposadr[joint] + 2] -= gap;
}

}  // namespace

void StartPose::read(OptionReader& reader, const mjModel* model, const ModelEdits& edits) {
  keyframe = read_keyframe(reader, model);
  if (model != nullptr) {
    const Data data = make_data(*model);
    if (keyframe >= 0) mj_resetDataKeyframe(model, data.get(), keyframe);
    qpos.assign(data->qpos, data->qpos + model->nq);
    ctrl.assign(data->ctrl, data->ctrl + model->nu);
  }
  reader.list(
      "pose", "Joint positions that episodes start from, over the keyframe's",
      [&](OptionReader& entry) {
        const std::vector<int> joints = read_objects(entry, "of", *model, mjOBJ_JOINT);
        std::vector<double> position;
        entry.add("position", position, "In radians or metres");
        for (const int joint : joints) {
          const int width = position_width(model->jnt_type[joint]);
          if (std::ssize(position) != width && (width != 7 || position.size() != 3)) {
            entry.refuse("position", concat("joint ", name_of(*model, mjOBJ_JOINT, joint),
                                            " takes ", counted(width, "number"),
                                            width == 7 ? ", or only x, y and z" : ""));
          }
          const Interval range{model->jnt_range[2 * joint], model->jnt_range[2 * joint + 1]};
          if (width == 1 && model->jnt_limited[joint] != 0 && !range.contains(position[0])) {
            entry.refuse("position", concat("joint ", name_of(*model, mjOBJ_JOINT, joint),
                                            " goes from ", range.low, " to ", range.high));
          }
          std::ranges::copy(position, qpos.begin() + model->jnt_qposadr[joint]);
          moved_joints.push_back(joint);
        }
      });
  if (model == nullptr || edits.free_body.empty()) return;
  const int root = model->body_jntadr[mj_name2id(model, mjOBJ_BODY, edits.free_body.c_str())];
  if (std::ranges::count(moved_joints, root) == 0) set_down(*model, root, qpos);
}

void StartPose::hold(const mjModel& model, const ModelEdits& edits,
                     std::vector<Control>& controls) {
  for (int id = 0; id < model.nactuator; ++id) {
    const int joint = model.actuator_trnid[2 * id];
    const bool is_servo =
        model.actuator_trntype[id] == mjTRN_JOINT && model.actuator_ctrlnum[id] > 0 &&
        model.actuator_biastype[id] == mjBIAS_AFFINE &&
        model.actuator_dyntype[id] != mjDYN_INTEGRATOR &&
        model.actuator_biasprm[id * mjNBIAS + 1] == -model.actuator_gainprm[id * mjNGAIN] &&
        position_width(model.jnt_type[joint]) == 1;
    if (!is_servo ||
        (id < model.nactuator - edits.actuators && std::ranges::count(moved_joints, joint) == 0))
      continue;
    const int i = model.actuator_ctrladr[id];
    ctrl[i] = controls[i].rest =
        model.actuator_gear[6 * model.actuator_outadr[id]] * qpos[model.jnt_qposadr[joint]];
  }
}

}  // namespace keel

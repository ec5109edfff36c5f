#include <keel/envs/robot/start_pose.h>

#include <algorithm>
#include <cmath>

#include <keel/core/text.h>
#include <keel/envs/robot/ground.h>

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

Data posed(const mjModel& model, const std::vector<double>& qpos) {
  Data data = make_data(model);
  std::ranges::copy(qpos, data->qpos);
  return data;
}

// Whether an actuator's length depends on any of these joints.
bool is_moved(const mjModel& model, const mjData& data, int id, const std::vector<int>& joints) {
  const int row = model.actuator_outadr[id];
  for (int i = data.moment_rowadr[row]; i < data.moment_rowadr[row] + data.moment_rownnz[row];
       ++i) {
    if (std::ranges::count(joints, model.dof_jntid[data.moment_colind[i]]) > 0) return true;
  }
  return false;
}

// The first revision knew only of these.
bool is_plain_servo(const mjModel& model, int id) {
  return model.actuator_trntype[id] == mjTRN_JOINT &&
         model.actuator_biasprm[id * mjNBIAS + 1] == -model.actuator_gainprm[id * mjNGAIN] &&
         position_width(model.jnt_type[model.actuator_trnid[2 * id]]) == 1;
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
  if (std::ranges::count(moved_joints, root) > 0) return;
  double& z = qpos[model->jnt_qposadr[root] + 2];
  z = Ground(*model, edits.revision).resting_height(*model, *posed(*model, qpos), root).value_or(z);
}

void StartPose::hold(const mjModel& model, const ModelEdits& edits,
                     std::vector<Control>& controls) {
  const bool is_first = edits.revision == Revision::kFirst;
  const bool lacks_controls =
      !is_first && keyframe >= 0 &&
      std::ranges::count(edits.keys_without_controls, name_of(model, mjOBJ_KEY, keyframe)) > 0;
  const Data data = posed(model, qpos);
  mj_fwdPosition(&model, data.get());
  for (int id = 0; id < model.nactuator; ++id) {
    const bool is_added = id >= model.nactuator - edits.actuators;
    const std::optional<Servo> servo = position_servo(model, id);
    if (!servo || (is_first && !is_plain_servo(model, id))) continue;
    if (!is_added && !lacks_controls && !is_moved(model, *data, id, moved_joints)) continue;
    for (int i = 0; i < model.actuator_outnum[id]; ++i) {
      const double length = data->actuator_length[model.actuator_outadr[id] + i];
      const int place = model.actuator_ctrladr[id] + i;
      ctrl[place] = controls[place].rest = is_first ? length : servo->control_for(length);
    }
  }
}

}  // namespace keel

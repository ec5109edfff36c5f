#pragma once

#include <keel/envs/robot/report.h>

namespace keel {

/// What overlaps in the start pose, and what moves from there under zero actions. There is no
/// noise, and there are no events.
RobotReport report_on_start(const RobotOptions& options);

}  // namespace keel

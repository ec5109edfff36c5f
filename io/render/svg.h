#pragma once

#include <set>
#include <string>
#include <vector>

namespace keel {

/// Panels of curves, with one legend.
struct Figure {
  struct Point {
    double x;
    double y;
    double low;  ///< The band around y.
    double high;
  };
  struct Curve {
    size_t series;  ///< An index into `legend`, which also picks the colour.
    std::vector<Point> points;
  };
  struct Panel {
    std::string title;
    std::string x_label;
    std::string y_label;
    std::vector<Curve> curves{};
    bool from_zero = false;
    std::set<double> limits{};  ///< Each is drawn as a dashed level.
  };
  struct Label {
    std::string name;
    std::string detail{};  ///< It follows the name, in grey.
  };

  std::vector<Panel> panels;
  std::vector<Label> legend;

  [[nodiscard]] std::string svg() const;
};

}  // namespace keel

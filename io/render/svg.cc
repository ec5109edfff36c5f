#include <keel/io/render/svg.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include <keel/core/spaces.h>
#include <keel/core/text.h>

namespace keel {
namespace {

constexpr double kPanelWidth = 380;
constexpr double kPanelHeight = 280;
constexpr double kLeft = 62;
constexpr double kRight = kPanelWidth - 20;
constexpr double kTop = 32;
constexpr double kBottom = kPanelHeight - 48;
constexpr double kLegendRow = 20;

// Okabe and Ito's palette, which colour-blind readers can tell apart.
constexpr std::array kColors = {"#0072B2", "#D55E00", "#009E73", "#CC79A7",
                                "#E69F00", "#56B4E9", "#000000", "#999999"};

std::string stroke(size_t series) {
  return concat(R"(fill="none" stroke-width="1.6" stroke-linejoin="round" stroke=")",
                kColors[series % kColors.size()], '"',
                series >= kColors.size() ? R"( stroke-dasharray="5 3")" : "");
}

std::string escape(const std::string& raw) {
  using nlohmann::json;  // A round trip replaces bytes that are not UTF-8, which XML forbids.
  const std::string valid =
      json::parse(json(raw).dump(-1, ' ', false, json::error_handler_t::replace));
  std::string text;
  for (const unsigned char letter : valid) {
    if (letter == '<' || letter == '>' || letter == '&') {
      text += concat("&#", int{letter}, ';');
    } else {
      text += letter < ' ' ? ' ' : static_cast<char>(letter);
    }
  }
  return text;
}

std::string point(double x, double y) {
  return concat(format_fixed(x, 1), ',', format_fixed(y, 1), ' ');
}

std::string label(double x, double y, const std::string& text, const char* anchor = "middle",
                  const char* extra = "") {
  return concat("<text x=\"", format_fixed(x, 1), "\" y=\"", format_fixed(y, 1),
                "\" text-anchor=\"", anchor, '"', extra, '>', escape(text), "</text>\n");
}

std::string line(const std::string& points, const std::string& style) {
  return concat("<polyline points=\"", points, "\" ", style, "/>\n");
}

// Maps values to pixels, between round numbers.
class Axis {
 public:
  Axis(double low, double high, double first_pixel, double last_pixel)
      : first_pixel_(first_pixel), last_pixel_(last_pixel) {
    if (low > high) low = high = 0;
    if (high - low <= 1e-9 * std::abs(high)) high += std::max(1.0, 0.1 * std::abs(high));
    const double rough = (high - low) / 6;
    const double power = std::pow(10, std::floor(std::log10(rough)));
    step_ = power * (rough > 5 * power ? 10 : rough > 2 * power ? 5 : rough > power ? 2 : 1);
    // A value just past a tick is not worth a whole step of empty space.
    low_ = std::min(low, std::floor(low / step_ + 0.1) * step_);
    high_ = std::max(high, std::ceil(high / step_ - 0.1) * step_);
  }

  [[nodiscard]] double operator()(double value) const {
    return first_pixel_ + (value - low_) / (high_ - low_) * (last_pixel_ - first_pixel_);
  }

  [[nodiscard]] std::vector<std::pair<double, std::string>> ticks() const {
    const double largest = std::max(std::abs(low_), std::abs(high_));
    const double unit = largest >= 1e6 ? 1e6 : largest >= 2e4 ? 1e3 : 1;
    const char* const suffix = unit == 1e6 ? "M" : unit == 1e3 ? "k" : "";
    const int decimals =
        std::clamp(static_cast<int>(-std::floor(std::log10(step_ / unit) + 1e-9)), 0, 12);
    std::vector<std::pair<double, std::string>> marks;
    for (auto i = std::llround(std::ceil(low_ / step_ - 1e-9));
         static_cast<double>(i) <= high_ / step_ + 1e-9; ++i) {
      const double value = static_cast<double>(i) * step_;
      marks.emplace_back((*this)(value),
                         i == 0 ? "0" : format_fixed(value / unit, decimals) + suffix);
    }
    return marks;
  }

 private:
  double first_pixel_;
  double last_pixel_;
  double low_;
  double high_;
  double step_;
};

std::pair<Axis, Axis> fit_axes(const Figure::Panel& panel) {
  double right = 0;
  double low = panel.from_zero ? 0 : kInfinity;
  double high = -kInfinity;
  for (const Figure::Curve& curve : panel.curves) {
    for (const Figure::Point& each : curve.points) {
      right = std::max(right, each.x);
      low = std::min(low, each.low);
      high = std::max(high, panel.from_zero ? 1.05 * each.high : each.high);
    }
  }
  for (const double limit : panel.limits) {
    low = std::min(low, limit);
    high = std::max(high, limit);
  }
  return {Axis(0, right, kLeft, kRight), Axis(low, high, kBottom, kTop)};
}

std::string draw(const Figure::Curve& curve, const Axis& x, const Axis& y) {
  std::string band;
  std::string middle;
  for (const Figure::Point& each : curve.points) {
    band += point(x(each.x), y(each.high));
    middle += point(x(each.x), y(each.y));
  }
  for (const Figure::Point& each : std::views::reverse(curve.points)) {
    band += point(x(each.x), y(each.low));
  }
  return concat("<polygon points=\"", band, R"(" fill-opacity="0.2" fill=")",
                kColors[curve.series % kColors.size()], "\"/>\n",
                line(middle, stroke(curve.series)));
}

std::string draw(const Figure::Panel& panel) {
  const auto [x, y] = fit_axes(panel);
  const std::string ink = R"(fill="none" stroke="#333")";
  std::string text;
  for (const auto& [pixel, name] : y.ticks()) {
    text += line(point(kLeft, pixel) + point(kRight, pixel), R"(stroke="#e5e5e5")") +
            label(kLeft - 6, pixel + 4, name, "end");
  }
  for (const auto& [pixel, name] : x.ticks()) {
    text += line(point(pixel, kBottom) + point(pixel, kBottom + 4), ink) +
            label(pixel, kBottom + 17, name);
  }
  for (const Figure::Curve& curve : panel.curves) text += draw(curve, x, y);
  for (const double limit : panel.limits) {
    text +=
        line(point(kLeft, y(limit)) + point(kRight, y(limit)), ink + R"( stroke-dasharray="4 3")") +
        label(kRight, y(limit) - 4, concat("limit ", limit), "end");
  }
  return text + line(point(kLeft, kTop) + point(kLeft, kBottom) + point(kRight, kBottom), ink) +
         label((kLeft + kRight) / 2, kTop - 12, panel.title, "middle", R"( font-weight="bold")") +
         label((kLeft + kRight) / 2, kBottom + 35, panel.x_label) +
         label(-(kTop + kBottom) / 2, 16, panel.y_label, "middle", " transform=\"rotate(-90)\"");
}

std::string draw(const Figure::Label& entry, size_t series) {
  return concat(line(point(kLeft, 8) + point(kLeft + 22, 8), stroke(series)), R"(<text y="12" x=")",
                kLeft + 28, "\">", escape(entry.name), R"(<tspan fill="#666">)",
                escape(entry.detail), "</tspan></text>\n");
}

}  // namespace

std::string Figure::svg() const {
  const size_t columns = panels.size() == 4 ? 2 : std::clamp<size_t>(panels.size(), 1, 3);
  const bool is_detailed =
      std::ranges::any_of(legend, [](const Label& each) { return !each.detail.empty(); });
  const size_t legend_columns = is_detailed ? 1 : columns;
  const auto cell = [](size_t index, size_t across, double top, double height,
                       const std::string& content) {
    const size_t row = index / across;
    return concat("<g transform=\"translate(", static_cast<double>(index % across) * kPanelWidth,
                  ',', top + static_cast<double>(row) * height, ")\">\n", content, "</g>\n");
  };
  const auto rows = [](size_t cells, size_t across) {
    return std::ceil(static_cast<double>(cells) / static_cast<double>(across));
  };
  const double legend_top = rows(panels.size(), columns) * kPanelHeight;
  std::string body;
  for (size_t i = 0; i < panels.size(); ++i)
    body += cell(i, columns, 0, kPanelHeight, draw(panels[i]));
  for (size_t i = 0; i < legend.size(); ++i)
    body += cell(i, legend_columns, legend_top, kLegendRow, draw(legend[i], i));
  const double width = static_cast<double>(columns) * kPanelWidth;
  const double height = legend_top + rows(legend.size(), legend_columns) * kLegendRow + 6;
  return concat(R"(<svg xmlns="http://www.w3.org/2000/svg" width=")", width, "\" height=\"", height,
                "\" viewBox=\"0 0 ", width, ' ', height,
                R"(" font-family="Helvetica, Arial, sans-serif" font-size="12" fill="#222">)",
                "\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n", body, "</svg>\n");
}

}  // namespace keel

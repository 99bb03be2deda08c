#include "cmd/history.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "lib/core/text.hpp"
#include "lib/io/charts/curves.hpp"

namespace gpukit {
namespace {

struct Point {
  size_t attempt;  // from 1
  double iteration;
  double residual;
};

std::string history_plot(const std::vector<Point>& points, const Records& attempts) {
  std::vector<io::Curve> curves;
  for (const Facts& attempt : attempts.list)
    curves.push_back({fmt::format("{}. {}", curves.size() + 1, text_in(attempt, "title"))});
  for (const Point& p : points) curves.at(p.attempt - 1).points.push_back({p.iteration, std::max(p.residual, 1e-20)});
  const io::Drawing plot = io::line_plot({"Iteration"}, {"Residual |b - Ax| / |b|", "", true}, std::move(curves));
  return io::draw_svg({&plot, 1});
}

}  // namespace

void write_history(Facts& result, io::OutputFile& file) {
  const Fact history = find_fact(result, "history");
  const Rows* const rows = std::get_if<Rows>(&history);
  if (rows == nullptr) return;
  std::erase_if(result, [](const auto& fact) { return fact.first == "history"; });
  std::vector<Point> points;
  for (size_t i = 0; i < rows->values.size(); i += 3)
    points.push_back({static_cast<size_t>(rows->values[i]), rows->values[i + 1], rows->values[i + 2]});
  const std::string name = lower_case(file.name());
  if (name.ends_with(".svg")) {
    file.append(history_plot(points, std::get<Records>(find_fact(result, "attempts"))));
  } else {
    const std::string separator = name.ends_with(".tsv") ? "\t" : ",";
    std::string table = join(rows->columns, separator) + "\n";
    for (const Point& p : points)
      table += fmt::format("{1}{0}{2}{0}{3:.6e}\n", separator, p.attempt, p.iteration, p.residual);
    file.append(table);
  }
  file.commit();
}

}  // namespace gpukit

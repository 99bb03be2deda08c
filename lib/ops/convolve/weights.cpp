#include "lib/ops/convolve/weights.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace gpukit {
namespace {

constexpr Index kLongestNamed = 4097;

double sum_of(const std::vector<double>& values) { return std::accumulate(values.begin(), values.end(), 0.0); }

// Cut off at 4 sigma, as scipy.ndimage.gaussian_filter does.
std::vector<double> gaussian(double sigma) {
  constexpr double kWidest = (kLongestNamed - 1) / 8.0;
  if (sigma <= 0 || sigma > kWidest) refuse("sigma must be above 0 and at most {}, not {}", kWidest, sigma);
  const Index radius = std::lround(4 * sigma);
  std::vector<double> line;
  for (Index x = -radius; x <= radius; ++x)
    line.push_back(std::exp(-0.5 * std::pow(static_cast<double>(x) / sigma, 2)));
  const double total = sum_of(line);
  for (double& weight : line) weight /= total;
  return line;
}

// A line that reaches farther than `size` from its middle meets the same samples again, or only the border's. Adding up
// the weights that do gives the same sums from a line of 2 size + 1, so memory follows the array and not the kernel.
std::vector<double> folded(const std::vector<double>& line, Index size, Border border) {
  if (std::ssize(line) <= 2 * size + 1) return line;
  const Index period = border == Border::kWrap     ? size
                       : border == Border::kMirror ? std::max<Index>(2 * size - 2, 1)
                                                   : 2 * size;
  const bool repeats = border != Border::kConstant && border != Border::kNearest;
  std::vector<double> short_line(static_cast<size_t>(2 * size + 1));
  for (Index i = 0; i < std::ssize(line); ++i) {
    const Index offset = i - std::ssize(line) / 2;
    short_line[size + (repeats ? modulo(offset + size, period) - size : std::clamp(offset, -size, size))] += line[i];
  }
  return short_line;
}

void scale_to_unit_sum(Weights& weights) {
  double size = 0;
  for (const double weight : weights.values) size += std::abs(weight);
  for (const double weight : weights.imaginary_parts) size += std::abs(weight);
  const Complex<double> total{sum_of(weights.values), sum_of(weights.imaginary_parts)};
  if (magnitude(total) <= 1e-6 * size) refuse("its weights sum to zero, so --normalize cannot apply");
  if (weights.imaginary_parts.empty()) {
    for (double& weight : weights.values) weight /= total.re;
  }
  for (size_t i = 0; i < weights.imaginary_parts.size(); ++i) {
    const Complex<double> scaled = Complex<double>{weights.values[i], weights.imaginary_parts[i]} / total;
    std::tie(weights.values[i], weights.imaginary_parts[i]) = std::pair(scaled.re, scaled.im);
  }
}

bool is_kernel_name(std::string_view text) {
  const std::string_view name = text.substr(0, text.find(':'));
  return name == "gaussian" || name == "unsharp" || name == "box" || text == "laplacian" || text == "sharpen";
}

bool is_literal(std::string_view text) {
  return text.find_first_not_of("0123456789+-.eE,; \t\n") == std::string_view::npos;
}

}  // namespace

bool KernelSource::is_array(std::string_view text) { return !is_kernel_name(text) && !is_literal(text); }

KernelSource::KernelSource(const std::string& text, const Array* array, bool normalise)
    : text_(excerpt(text)), normalise_(normalise) {
  try {
    array != nullptr ? read_array(*array) : is_literal(text) ? read_literal(text) : read_name(text);
    if (!std::ranges::all_of(given_.values, is_finite<double>) ||
        !std::ranges::all_of(given_.imaginary_parts, is_finite<double>))
      refuse("it holds NaN or infinity");
  } catch (const Error& error) {
    refuse("--kernel {}: {}.", text_, error.what());
  }
}

Weights KernelSource::weights(const Spec& input, const std::vector<size_t>& axes, std::optional<Border> border) const {
  try {
    Weights weights = is_named() ? named(input, axes, border) : given_;
    if (const auto length = vector_length(weights.shape); length && axes.size() == 1) weights.shape = {*length};
    if (normalise_) scale_to_unit_sum(weights);
    return weights;
  } catch (const Error& error) {
    refuse("--kernel {}: {}.", text_, error.what());
  }
}

// Among several sizes, a sigma of 0 leaves its axis alone. A box whose size has a unit is rounded to whole elements.
std::vector<double> KernelSource::line_of(const Length& size, const Spec& input, size_t axis) const {
  const double elements = in_elements(size, input, axis);
  if (!box_) return elements == 0 && sizes_.size() > 1 ? std::vector{1.0} : gaussian(elements);
  const double side = size.unit.empty() || elements <= 0 ? elements : std::max(std::rint(elements), 1.0);
  if (side != std::rint(side) || side < 1 || side > kLongestNamed)
    refuse("its side is {}, but must be a whole number from 1 to {}", side, kLongestNamed);
  std::vector<double> line(static_cast<size_t>(side), 1 / side);
  return line;
}

Weights KernelSource::named(const Spec& input, const std::vector<size_t>& axes, std::optional<Border> border) const {
  constexpr Index kLongestInAVolume = 257;
  if (sizes_.size() > 1 && sizes_.size() != axes.size())
    refuse("it has {} sizes for {}. Give one, or one for each", sizes_.size(), counted(axes.size(), "axis", "axes"));
  Weights weights{{}, {1}};
  for (size_t i = 0; i < axes.size(); ++i) {
    std::vector<double> line =
        sizes_.empty() ? std::vector(3, 0.0) : line_of(sizes_[i % sizes_.size()], input, axes[i]);
    if (axes.size() == 3 && std::ssize(line) > kLongestInAVolume)
      refuse("it is {} wide, but over three axes the most is {}", line.size(), kLongestInAVolume);
    if (border && !sizes_.empty()) line = folded(line, input.shape[axes[i]], *border);
    weights.shape.push_back(std::ssize(line));
    for (const double a : std::exchange(weights.values, {})) {
      for (const double b : line) weights.values.push_back(a * b);
    }
  }
  const size_t middle = weights.values.size() / 2;
  for (const Index stride : sizes_.empty() ? strides_of(weights.shape) : Shape()) {
    weights.values[middle - stride] = weights.values[middle + stride] = 1;
    weights.values[middle] -= 2;
  }
  if (identity_ == 0) return weights;
  for (double& weight : weights.values) weight = -weight;
  weights.values[middle] += identity_;
  return weights;
}

void KernelSource::read_name(std::string_view text) {
  const std::string_view name = text.substr(0, text.find(':'));
  box_ = name == "box";
  identity_ = name == "sharpen" ? 1 : name == "unsharp" ? 2 : 0;
  if (name == "laplacian" || name == "sharpen") return;
  if (name == text) refuse("it needs a size, as in {}:3", name);
  sizes_ = parse_lengths(text.substr(name.size() + 1));
  for (const Length& size : sizes_) {
    if (size.unit.empty()) static_cast<void>(line_of(size, {}, 0));  // a bad size shows before any file is opened
  }
}

void KernelSource::read_literal(std::string_view text) {
  Index rows = 0;
  for (const std::string_view row : split(text, ";\n")) {
    if (row.empty()) continue;
    const size_t before = given_.values.size();
    const bool commas = row.find(',') != std::string_view::npos;
    for (const std::string_view cell : split(row, commas ? "," : " \t")) {
      if (commas || !cell.empty()) given_.values.push_back(parse_real(cell));
    }
    const auto length = static_cast<Index>(given_.values.size() - before);
    if (++rows > 1 && length != given_.shape[1])
      refuse("row {} has {} weights, but the first has {}", rows, length, given_.shape[1]);
    given_.shape = {rows, length};
  }
  if (rows == 0) refuse("it has no weights");
}

void KernelSource::read_array(const Array& array) {
  if (array.spec.rank() < 1 || array.spec.rank() > 3 || array.spec.stored() == 0)
    refuse("it is {}, but a kernel has one to three axes", describe(array.shape()));
  given_.shape = array.shape();
  sample_rate_ = array.spec.metadata.sample_rate;
  for (Index i = 0; i < array.spec.stored(); ++i) {
    given_.values.push_back(array.at(i).re);
    if (is_complex(array.dtype())) given_.imaginary_parts.push_back(array.at(i).im);
  }
}

}  // namespace gpukit

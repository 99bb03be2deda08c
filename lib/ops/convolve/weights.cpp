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

void scale_to_unit_sum(Weights& weights) {
  double size = 0;
  for (const double weight : weights.values) size += std::abs(weight);
  const double total = sum_of(weights.values);
  if (std::abs(total) <= 1e-6 * size) refuse("its weights sum to zero, so --normalize cannot apply");
  for (double& weight : weights.values) weight /= total;
}

}  // namespace

KernelSource::KernelSource(const std::string& text, const Loader& load, bool normalise)
    : text_(excerpt(text)), normalise_(normalise) {
  try {
    if (!read_name(text) && !read_literal(text)) read_file(text, load);
    if (!std::ranges::all_of(given_.values, is_finite<double>)) refuse("it holds NaN or infinity");
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kUsage) refuse("--kernel {}: {}.", excerpt(text), error.what());
    fail(error.kind(),
         "--kernel: {} A kernel is a file, numbers such as \"1,2;3,4\", gaussian:SIGMA, box:N, sharpen, laplacian or "
         "unsharp:SIGMA.",
         error.what());
  }
}

Weights KernelSource::weights(size_t rank) const {
  try {
    Weights weights = is_named() ? named(rank) : given_;
    if (const auto length = vector_length(weights.shape); length && rank == 1) weights.shape = {*length};
    if (normalise_) scale_to_unit_sum(weights);
    return weights;
  } catch (const Error& error) {
    refuse("--kernel {}: {}.", text_, error.what());
  }
}

Weights KernelSource::named(size_t rank) const {
  constexpr Index kLongestInAVolume = 257;
  const Index side = line_.empty() ? 3 : std::ssize(line_);
  if (rank == 3 && side > kLongestInAVolume)
    refuse("it is {} wide, but over three axes the most is {}", side, kLongestInAVolume);
  Weights weights{Shape(rank, side), {line_.empty() ? 0.0 : 1.0}};
  for (size_t axis = 0; axis < rank; ++axis) {
    for (const double a : std::exchange(weights.values, {})) {
      for (Index i = 0; i < side; ++i) weights.values.push_back(line_.empty() ? 0 : a * line_[i]);
    }
  }
  const size_t middle = weights.values.size() / 2;
  for (const Index stride : line_.empty() ? strides_of(weights.shape) : Shape()) {
    weights.values[middle - stride] = weights.values[middle + stride] = 1;
    weights.values[middle] -= 2;
  }
  if (identity_ == 0) return weights;
  for (double& weight : weights.values) weight = -weight;
  weights.values[middle] += identity_;
  return weights;
}

bool KernelSource::read_name(std::string_view text) {
  const std::string_view name = text.substr(0, text.find(':'));
  if (name == "gaussian" || name == "unsharp" || name == "box") {
    if (name == text) refuse("it needs a size, as in {}:3", name);
    const std::string_view argument = text.substr(name.size() + 1);
    const Index side = name == "box" ? parse_index(argument, 1, kLongestNamed) : 0;
    line_ = side > 0 ? std::vector(static_cast<size_t>(side), 1 / static_cast<double>(side))
                     : gaussian(parse_real(argument));
  } else if (text != "laplacian" && text != "sharpen") {
    return false;
  }
  identity_ = name == "sharpen" ? 1 : name == "unsharp" ? 2 : 0;
  return true;
}

bool KernelSource::read_literal(std::string_view text) {
  if (text.find_first_not_of("0123456789+-.eE,; \t\n") != std::string_view::npos) return false;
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
  return true;
}

void KernelSource::read_file(const std::string& path, const Loader& load) {
  const Array array = load.array(path);
  if (is_complex(array.dtype()) || array.spec.rank() < 1 || array.spec.rank() > 3 || array.spec.stored() == 0) {
    refuse("it is {} {}, but a kernel is real, with one to three axes", describe(array.shape()),
           name_of(array.dtype()));
  }
  given_.shape = array.shape();
  for (Index i = 0; i < array.spec.stored(); ++i) given_.values.push_back(array.at(i).re);
}

}  // namespace gpukit

#include "lib/ops/convolve/weights.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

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

Weights outer_square(const std::vector<double>& line) {
  Weights square{{std::ssize(line), std::ssize(line)}};
  for (const double a : line) {
    for (const double b : line) square.values.push_back(a * b);
  }
  return square;
}

// weights = amount * identity - weights
void subtract_from_identity(Weights& weights, double amount) {
  for (double& weight : weights.values) weight = -weight;
  weights.values[weights.values.size() / 2] += amount;
}

void scale_to_unit_sum(Weights& weights) {
  double size = 0;
  for (const double weight : weights.values) size += std::abs(weight);
  const double total = sum_of(weights.values);
  if (std::abs(total) <= 1e-6 * size) refuse("its weights sum to zero, so --normalize cannot apply");
  for (double& weight : weights.values) weight /= total;
}

}  // namespace

KernelSource::KernelSource(const std::string& text, const Loader& load, bool normalise) {
  try {
    if (!read_name(text) && !read_literal(text)) read_file(text, load);
    if (!std::ranges::all_of(picture_.values, is_finite<double>)) refuse("it holds NaN or infinity");
    if (normalise) {
      scale_to_unit_sum(signal_);
      scale_to_unit_sum(picture_);
    }
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kUsage) refuse("--kernel {}: {}.", excerpt(text), error.what());
    fail(error.kind(),
         "--kernel: {} A kernel is a file, numbers such as \"1,2;3,4\", gaussian:SIGMA, box:N, sharpen, laplacian or "
         "unsharp:SIGMA.",
         error.what());
  }
}

bool KernelSource::read_name(std::string_view text) {
  const std::string_view name = text.substr(0, text.find(':'));
  if (text == "laplacian" || text == "sharpen") {
    signal_ = {{3}, {1, -2, 1}};
    picture_ = {{3, 3}, {0, 1, 0, 1, -4, 1, 0, 1, 0}};
  } else if (name == "gaussian" || name == "unsharp" || name == "box") {
    if (name == text) refuse("it needs a size, as in {}:3", name);
    const std::string_view argument = text.substr(name.size() + 1);
    const Index side = name == "box" ? parse_index(argument, 1, kLongestNamed) : 0;
    const auto line = side > 0 ? std::vector(static_cast<size_t>(side), 1 / static_cast<double>(side))
                               : gaussian(parse_real(argument));
    signal_ = {{std::ssize(line)}, line};
    picture_ = outer_square(line);
  } else {
    return false;
  }
  if (name == "sharpen" || name == "unsharp") {
    subtract_from_identity(signal_, name == "sharpen" ? 1 : 2);
    subtract_from_identity(picture_, name == "sharpen" ? 1 : 2);
  }
  return true;
}

bool KernelSource::read_literal(std::string_view text) {
  if (text.find_first_not_of("0123456789+-.eE,; \t\n") != std::string_view::npos) return false;
  Index rows = 0;
  for (const std::string_view row : split(text, ";\n")) {
    if (row.empty()) continue;
    const size_t before = picture_.values.size();
    const bool commas = row.find(',') != std::string_view::npos;
    for (const std::string_view cell : split(row, commas ? "," : " \t")) {
      if (commas || !cell.empty()) picture_.values.push_back(parse_real(cell));
    }
    const auto length = static_cast<Index>(picture_.values.size() - before);
    if (++rows > 1 && length != picture_.shape[1])
      refuse("row {} has {} weights, but the first has {}", rows, length, picture_.shape[1]);
    picture_.shape = {rows, length};
  }
  if (rows == 0) refuse("it has no weights");
  signal_ = picture_;
  if (const auto length = vector_length(picture_.shape)) signal_.shape = {*length};
  return true;
}

void KernelSource::read_file(const std::string& path, const Loader& load) {
  const Array array = load(path);
  if (is_complex(array.dtype()) || array.spec.rank() < 1 || array.spec.rank() > 2 || array.spec.stored() == 0) {
    refuse("it is {} {}, but a kernel is real, with one or two axes", describe(array.shape()), name_of(array.dtype()));
  }
  picture_.shape = array.shape();
  for (Index i = 0; i < array.spec.stored(); ++i) picture_.values.push_back(array.at(i).re);
  signal_ = picture_;
  if (const auto length = vector_length(picture_.shape)) signal_.shape = {*length};
}

std::optional<Factors> separate(const std::vector<double>& weights, Index rows, Index columns, double tolerance) {
  const Index pivot = std::ranges::max_element(weights, {}, magnitude<double>) - weights.begin();
  const double largest = weights[pivot];
  Factors factors;
  for (Index r = 0; r < rows; ++r)
    factors.column.push_back(largest == 0 ? 0 : weights[r * columns + pivot % columns] / largest);
  for (Index c = 0; c < columns; ++c) factors.row.push_back(weights[pivot / columns * columns + c]);
  for (Index i = 0; i < rows * columns; ++i) {
    const double product = factors.column[i / columns] * factors.row[i % columns];
    if (std::abs(product - weights[i]) > tolerance * std::abs(weights[i])) return std::nullopt;
  }
  return factors;
}

}  // namespace gpukit

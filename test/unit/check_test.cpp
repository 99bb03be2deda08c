// Every reference must pass a right result, and refuse one with a single wrong value or NaN.
#include <gtest/gtest.h>

#include <random>
#include <utility>

#include "lib/arrays/conversion.hpp"
#include "lib/system/vectorised.hpp"
#include "test/unit/staged.hpp"

namespace gpukit {
namespace {

struct Case {
  std::string name;
  OptionValues options;
  std::vector<Shape> inputs;
  std::vector<std::string> words;
};

void PrintTo(const Case& c, std::ostream* out) { *out << c.name; }  // NOLINT(readability-identifier-naming)

class CheckTest : public testing::TestWithParam<Case>, public Log {
 public:
  void note(const std::string& /*message*/) override {}
  void detail(const std::string& /*message*/) override {}

 protected:
  // Diagonally dominant, so that it serves the solver too.
  Array sample(const Shape& shape) {
    Array array = host_.allocate({DType::kFloat64, shape});
    for (Index i = 0; i < array.spec.stored(); ++i)
      array.data<double>()[i] = std::sin(static_cast<double>(i * i)) + (i % (shape.back() + 1) == 0 ? 20 : 0);
    return array;
  }

  Pool memory_{obtain_host_memory};
  ThreadPool pool_;
  std::atomic<bool> cancelled_ = false;
  Workspace host_{{pool_, 2, cancelled_}, this, &memory_};
};

TEST_P(CheckTest, RefusesACorruptedResult) {
  const Stage stage = staged(GetParam().name, GetParam().options, GetParam().words);
  Request request{.dtype = DType::kFloat64};
  request.sample_rate = GetParam().name == std::string_view("spectrogram") ? 0 : 1;
  std::vector<Array> arrays;
  for (const Shape& shape : GetParam().inputs) {
    request.inputs.push_back(arrays.emplace_back(sample(shape)).spec);
    request.names.emplace_back("x");
  }
  if (GetParam().name == "distance") arrays[0].data<double>()[0] = 0;  // or all distances would be infinite
  const auto problem = stage.operation->infer(request);
  std::vector<const Array*> inputs;
  for (size_t i = 0; i < arrays.size(); ++i) {
    if (problem->inputs[i].sparse()) arrays[i] = to_sparse(arrays[i], host_);
    inputs.push_back(&arrays[i]);
  }
  Array output = host_.allocate(problem->output.value_or(Spec()));
  StepResult told;
  problem->prepare(stage.declaration->variants.back(), host_)({inputs, request.names, output, host_, told});
  ASSERT_TRUE(problem->check(inputs, output, host_.workers).passed());

  const Index victim = output.spec.stored() / 3;
  const Complex<double> right = output.at(victim);
  const double near =
      output.dtype() == DType::kBool ? 1 - right.re : right.re + (is_floating(output.dtype()) ? 1e-5 : 1);
  for (const double wrong : {near, double{NAN}}) {
    if (std::isnan(wrong) && !is_floating(output.dtype())) continue;
    visit(output.dtype(), [&]<class T>(T) { output.data<T>()[victim] = convert<T>(Complex<double>{wrong, right.im}); });
    EXPECT_FALSE(problem->check(inputs, output, host_.workers).passed()) << wrong;
  }
}

// The aligned frame and its table must agree, and a place that is wrong in both must not pass either.
class AlignmentTest : public CheckTest {};

TEST_P(AlignmentTest, RefusesAWrongValueAndAWrongPlace) {
  const Stage stage = staged(GetParam().name, GetParam().options);
  const Array scene = sample(GetParam().inputs[0]);
  const Request request{.inputs = {scene.spec, scene.spec}, .names = {"a", "b"}, .wanted = {.further = {true}}};
  const auto problem = stage.operation->infer(request);
  Array aligned = host_.allocate(problem->output.value_or(Spec()));
  Array table = host_.allocate(problem->further[0].value_or(Spec()));
  const std::vector<const Array*> arrays{&scene, &scene, &table};
  StepResult told;
  problem->prepare(stage.declaration->variants.back(),
                   host_)({std::span(arrays).first(2), request.names, aligned, host_, told, nullptr, {&table, 1}});
  const auto passes = [&] { return problem->check(arrays, aligned, host_.workers).passed(); };
  ASSERT_TRUE(passes());

  aligned.data<double>()[100] += 1e-5;
  EXPECT_FALSE(passes());

  constexpr size_t kDx = 2;
  table.data<double>()[kDx] = 1;
  for (Index i = 0; i < scene.spec.stored(); ++i)
    aligned.data<double>()[i] = i % scene.shape()[1] == 0 ? NAN : scene.data<double>()[i - 1];
  EXPECT_FALSE(passes());
}

INSTANTIATE_TEST_SUITE_P(Frames, AlignmentTest, testing::Values(Case{"register", {}, {{60, 70}}}));

// Several results that must agree with each other and with the input.
class FactorsTest : public CheckTest {};

TEST_P(FactorsTest, RefusesAWrongValueInAnyResult) {
  const Stage stage = staged(GetParam().name, GetParam().options);
  const auto a = std::make_shared<Array>(sample(GetParam().inputs[0]));
  const Index width = a->shape()[1];
  const bool symmetric = GetParam().name == "eig" && !GetParam().options.empty();
  for (Index i = 0; symmetric && i < width * width; ++i) {
    if (i % width < i / width) a->data<double>()[i] = a->data<double>()[i % width * width + i / width];
  }
  const auto problem = stage.operation->infer(
      {.inputs = {a->spec}, .names = {"a"}, .wanted = {.further = {true, true, true}}, .option_arrays = {a}});
  std::vector<Array> results;
  results.push_back(host_.allocate(problem->output.value_or(Spec())));
  for (const std::optional<Spec>& spec : problem->further) results.push_back(host_.allocate(spec.value_or(Spec())));
  const std::span<Array> further = std::span(results).subspan(1);
  std::vector<const Array*> arrays{a.get()};
  for (const Array& result : further) arrays.push_back(&result);
  const std::vector<std::string> names{"a"};
  StepResult told;
  problem->prepare(stage.declaration->variants.back(),
                   host_)({std::span(arrays).first(1), names, results[0], host_, told, nullptr, further});
  const auto passes = [&] { return problem->check(arrays, results[0], host_.workers).passed(); };
  ASSERT_TRUE(passes());

  for (Array& result : results) {
    const Index victim = result.spec.stored() / 3;
    const Complex<double> right = result.at(victim);
    const auto set = [&](double value) {
      visit(result.dtype(),
            [&]<class T>(T) { result.data<T>()[victim] = convert<T>(Complex<double>{value, right.im}); });
    };
    const bool floating = is_floating(result.dtype());
    for (const double wrong : {right.re + (floating ? 1e-5 : 1), floating ? double{NAN} : -1}) {
      set(wrong);
      EXPECT_FALSE(passes()) << "result " << &result - results.data() << " with " << wrong;
    }
    set(right.re);
  }
}

INSTANTIATE_TEST_SUITE_P(Matrices, FactorsTest,
                         testing::Values(Case{"eig", {}, {{20, 20}}}, Case{"eig", {{"--count", "20"}}, {{20, 20}}},
                                         Case{"eig", {{"--count", "3"}}, {{20, 20}}},
                                         Case{"svd", {{"--rank", "3"}}, {{60, 40}}},
                                         Case{"pca", {{"--rank", "3"}}, {{60, 40}}},
                                         Case{"pca", {{"--rank", "3"}, {"--standardize", ""}}, {{60, 7}}},
                                         Case{"nearest", {{"--count", "3"}}, {{60, 7}}},
                                         Case{"nearest", {{"--count", "3"}, {"--metric", "cosine"}}, {{60, 7}}},
                                         Case{"nearest", {{"--count", "3"}, {"--metric", "dot"}}, {{60, 7}}}));

// A search's list, from which any one match may be missing.
class OmissionTest : public CheckTest {};

TEST_P(OmissionTest, RefusesAListThatLacksAMatch) {
  const Stage stage = staged("find", GetParam().options);
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the test is to repeat
  Request request{.names = {"a", "b"}};
  std::vector<Array> arrays;
  for (const Shape& shape : GetParam().inputs) {
    Array& array = arrays.emplace_back(host_.allocate({DType::kUint8, shape}));
    std::generate_n(array.data<std::uint8_t>(), array.spec.stored(), [&] { return random() % 256; });
    request.inputs.push_back(array.spec);
  }
  // B gets two copies of A. For --unique, the second has only the first row.
  const auto copy_rows = [&](Index rows, Index top, Index left) {
    const Index width = arrays[0].shape()[1];
    for (Index y = 0; y < rows; ++y)
      std::copy_n(arrays[0].data() + y * width, width, arrays[1].data() + (top + y) * arrays[1].shape()[1] + left);
  };
  const bool unique = GetParam().name == "unique";
  copy_rows(arrays[0].shape()[0], 3, 70);
  copy_rows(unique ? 1 : arrays[0].shape()[0], 101, 5);
  const auto problem = stage.operation->infer(request);
  const std::vector<const Array*> inputs{arrays.data(), &arrays[1]};
  Array list = host_.allocate(problem->output.value_or(Spec()));
  StepResult told;
  problem->prepare(stage.declaration->variants.back(), host_)({inputs, request.names, list, host_, told});
  ASSERT_TRUE(problem->check(inputs, list, host_.workers).passed());

  const Index rows = list.shape()[0];
  ASSERT_GT(rows, 1);
  const Index bytes = list.spec.bytes() / rows;
  Array shorter = host_.allocate({list.dtype(), {rows - 1, list.shape()[1]}});
  for (const Index omitted : {Index{0}, Index{1}, rows / 2, rows - 1}) {
    std::copy_n(list.data(), omitted * bytes, shorter.data());
    std::copy_n(list.data() + (omitted + 1) * bytes, (rows - omitted - 1) * bytes, shorter.data() + omitted * bytes);
    EXPECT_FALSE(problem->check(inputs, shorter, host_.workers).passed()) << omitted;
  }
}

INSTANTIATE_TEST_SUITE_P(Searches, OmissionTest,
                         testing::Values(Case{"exact", {}, {{9, 7}, {150, 131}}},
                                         Case{"ncc", {{"--threshold", "0.3"}}, {{9, 7}, {150, 131}}},
                                         Case{"cut", {{"--threshold", "0"}, {"--limit", "20"}}, {{9, 7}, {150, 131}}},
                                         Case{"large", {{"--threshold", "0.03"}}, {{90, 80}, {400, 500}}},
                                         Case{"common", {{"--common", "5"}}, {{9, 7}, {150, 131}}},
                                         Case{"cut", {{"--common", "1"}, {"--limit", "20"}}, {{9, 7}, {150, 131}}},
                                         Case{"unique", {{"--common", "5"}, {"--unique", ""}}, {{9, 7}, {150, 131}}}));

// A deep view's pixels are spoilt here only where full precision does not sample them.
class DeepCheckTest : public CheckTest {};

TEST_P(DeepCheckTest, RefusesWrongCountsBetweenTheSamples) {
  const Stage stage = staged("mandelbrot", GetParam().options);
  const auto problem = stage.operation->infer({});
  Array counts = host_.allocate(problem->output.value_or(Spec()));
  StepResult told;
  problem->prepare(stage.declaration->variants.back(), host_)({{}, {}, counts, host_, told});
  const Check check = problem->check({}, counts, host_.workers);
  EXPECT_LT(check.error, 0.001);
  EXPECT_FALSE(check.checked.has_value());

  const Index pixels = counts.spec.stored();
  std::vector<bool> sampled(pixels);
  for (int i = 0; i < 1000; ++i)
    sampled[static_cast<size_t>(std::fmod(i * 0.6180339887498949, 1) * static_cast<double>(pixels))] = true;
  for (Index i = 0; i < pixels; ++i) counts.data<std::uint32_t>()[i] *= sampled[i] ? 1 : 2;
  EXPECT_FALSE(problem->check({}, counts, host_.workers).passed());
}

INSTANTIATE_TEST_SUITE_P(
    Views, DeepCheckTest,
    testing::Values(Case{"double", {{"--size", "50x40"}, {"--center", "0,1"}, {"--zoom", "1e30"}}},
                    Case{"julia", {{"--size", "50x40"}, {"--center", "0,1"}, {"--zoom", "1e30"}, {"--julia", "0,1"}}},
                    Case{"rim", {{"--size", "50x40"}, {"--center", "-2,0"}, {"--zoom", "1e30"}}},
                    Case{"wider", {{"--size", "50x40"}, {"--center", "0,1"}, {"--zoom", "1e200"}}}));

// Large results are covered by checksums, which must notice one wrong element wherever it is.
class LargeCheckTest : public CheckTest {
 protected:
  // As the program does when it starts. Otherwise OpenBLAS may run its slowest code, on threads of its own.
  static void SetUpTestSuite() {
    setenv("OPENBLAS_NUM_THREADS", "1", 1);
#ifdef __x86_64__
    if (has_avx2()) setenv("OPENBLAS_CORETYPE", "Haswell", 0);
#endif
  }
};

TEST_P(LargeCheckTest, RefusesOneWrongElementAnywhere) {
  const Stage stage = staged(GetParam().name, GetParam().options);
  Request request{.sample_rate = GetParam().name == std::string_view("spectrogram") ? 0.0 : 1.0};
  std::vector<Array> arrays;
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the test is to repeat
  for (const Shape& shape : GetParam().inputs) {
    Array& array = arrays.emplace_back(host_.allocate({DType::kFloat32, shape}));
    std::generate_n(array.data<float>(), array.spec.stored(),
                    [&] { return static_cast<float>(random()) * 0x1p-31F - 1; });
    request.inputs.push_back(array.spec);
    request.names.emplace_back("x");
  }
  const auto problem = stage.operation->infer(request);
  std::vector<const Array*> inputs;
  for (size_t i = 0; i < arrays.size(); ++i) {
    if (problem->inputs[i].dtype != arrays[i].dtype())
      arrays[i] = cast_array(arrays[i], problem->inputs[i].dtype, host_);
    inputs.push_back(&arrays[i]);
  }
  Array output = host_.allocate(problem->output.value_or(Spec()));
  const auto& variants = stage.declaration->variants;
  const Variant& variant =
      GetParam().words.empty() ? *std::ranges::find(variants, Backend::kCpu, &Variant::backend) : variants.back();
  StepResult told;
  problem->prepare(variant, host_)({inputs, request.names, output, host_, told});
  const Check check = problem->check(inputs, output, host_.workers);
  ASSERT_TRUE(check.passed()) << check.error;
  EXPECT_FALSE(check.checked.has_value());

  const std::span values(output.data<float>(), static_cast<size_t>(output.spec.value_bytes()) / sizeof(float));
  const float largest = std::abs(std::ranges::max(values, {}, magnitude<float>));
  for (const size_t victim : {size_t{0}, values.size() - 1, random() % values.size(), random() % values.size()}) {
    const float right = std::exchange(values[victim], values[victim] + largest);
    EXPECT_FALSE(problem->check(inputs, output, host_.workers).passed()) << victim;
    values[victim] = right;
  }
}

#ifdef __SANITIZE_ADDRESS__
constexpr Index kSide = 600;
#else
constexpr Index kSide = 8192;
#endif

// A word asks for the last variant, in place of the CPU's first.
INSTANTIATE_TEST_SUITE_P(
    Operations, LargeCheckTest,
    testing::Values(Case{"matmul", {}, {{kSide, kSide}, {kSide, kSide}}, {"blas"}}, Case{"fft", {}, {{kSide, kSide}}},
                    Case{"transpose", {}, {{kSide, kSide}}},
                    Case{"convolve", {{"--kernel", "laplacian"}}, {{kSide, kSide}}},
                    Case{"convolve", {{"--kernel", "gaussian:6"}}, {{kSide, kSide}}, {"fft"}},
                    Case{"convolve", {{"--kernel", "unsharp:3"}}, {{700, 500, 3}}, {"fft"}},
                    Case{"matmul", {{"--ta", ""}, {"--tb", ""}}, {{3, 200, 300}, {250, 200}}},
                    Case{"transpose", {{"--axes", "1,0,2"}}, {{70, 90, 5}}},
                    Case{"fft", {{"--real", ""}, {"--shift", ""}, {"--window", "hann"}}, {{301, 400}}},
                    Case{"fft", {{"--real", ""}, {"--inverse", ""}, {"--axes", "0"}}, {{301, 400}}},
                    Case{"fft", {{"--part", "magnitude"}}, {{301, 400}}}, Case{"spectrogram", {}, {{90000}}}));

INSTANTIATE_TEST_SUITE_P(
    Operations, CheckTest,
    testing::Values(
        Case{"matmul", {}, {{9, 7}, {7, 5}}}, Case{"solve", {}, {{9, 9}, {9, 2}}}, Case{"solve", {}, {{9, 7}, {9}}},
        Case{"spectrogram", {{"--length", "8"}}, {{40}}}, Case{"transpose", {}, {{9, 7}}}, Case{"fft", {}, {{9, 7}}},
        Case{"fft", {{"--real", ""}, {"--part", "db"}}, {{9, 7}}}, Case{"fft", {{"--part", "phase"}}, {{9, 7}}},
        Case{"convolve", {{"--kernel", "gaussian:1"}}, {{9, 7}}}, Case{"sobel", {}, {{9, 7, 3}}},
        Case{"sobel", {{"--part", "direction"}}, {{9, 7}}}, Case{"rotate", {{"--angle", "30"}}, {{9, 7}}},
        Case{"resize", {{"--size", "5x12"}}, {{9, 7}}},
        Case{"resize", {{"--scale", "0.6"}, {"--linear", ""}}, {{9, 7, 3}}},
        Case{"mandelbrot", {{"--size", "16x9"}, {"--iterations", "50"}}, {}},
        Case{"eval", {}, {{9, 7}}, {"2*x + sin(x)", "a"}},
        Case{"eval", {}, {{9, 7}}, {"std(x, axis=0) + median(x)", "a"}},
        Case{"eval", {}, {{9, 7}}, {"argmax(x, axis=1)", "a"}}, Case{"select", {}, {{9, 7}}, {"x > 0.5", "a"}},
        Case{"select", {{"--indices", ""}}, {{9, 7}}, {"x > 0.5", "a"}}, Case{"sort", {}, {{9, 7}}},
        Case{"sort", {{"--indices", ""}}, {{9, 7}}}, Case{"scan", {}, {{9, 7}}},
        Case{"slice", {}, {{9, 7}}, {"a", "::-2,1:"}}, Case{"stack", {}, {{9, 7}, {9, 7}}, {"a", "b"}},
        Case{"concat", {}, {{9, 7}, {2, 7}}, {"a", "b"}}, Case{"pad", {{"--width", "2"}}, {{9, 7}}},
        Case{"median", {{"--size", "3"}}, {{9, 7}}}, Case{"morph", {{"OP", "tophat"}, {"--radius", "2"}}, {{9, 7}}},
        Case{"morph", {{"OP", "fill-holes"}}, {{9, 7}}}, Case{"threshold", {{"--value", "5"}}, {{9, 7}}},
        Case{"threshold", {}, {{9, 7}}}, Case{"label", {}, {{9, 7}}, {"a"}},
        Case{"label", {{"--split", "1"}}, {{9, 7}}, {"a"}}, Case{"distance", {}, {{9, 7}}},
        Case{"filter", {{"--lowpass", "0.1"}}, {{40, 2}}}, Case{"resample", {{"--to", "1.5"}}, {{40, 2}}},
        Case{"psd", {{"--length", "8"}}, {{40, 2}}}, Case{"histogram", {}, {{9, 7}}},
        Case{"sort", {{"--by", "2"}}, {{9, 7}}}, Case{"warp", {{"--shift", "0.3,-1.5"}}, {{9, 7}}},
        Case{"warp", {{"--shift", "0.3"}, {"--interp", "bicubic"}}, {{5, 9, 7}}},
        Case{"combine", {{"--method", "sigma-clip"}}, {{9, 7}}, {"a"}},
        Case{"combine", {{"--normalize", ""}}, {{9, 7}, {9, 7}}, {"a", "b"}},
        Case{"debayer", {{"--pattern", "GRBG"}}, {{9, 7}}}, Case{"overlay", {}, {{9, 7}, {9, 7}}},
        Case{"deconvolve", {{"--psf", "1,2;3,4"}, {"--iterations", "3"}, {"--accelerate", ""}}, {{9, 7}}},
        Case{"sparse-solve", {}, {{9, 9}, {9}}}, Case{"gen", {{"KIND", "range"}, {"--shape", "9x7"}}, {}},
        Case{"gen", {{"KIND", "poisson"}, {"--shape", "4x3"}}, {}}));

}  // namespace
}  // namespace gpukit

// Every reference must pass a right result, and refuse one with a single wrong value or NaN.
#include <gtest/gtest.h>

#include "lib/core/conversion.hpp"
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

class Reference : public testing::TestWithParam<Case>, public Log {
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

TEST_P(Reference, RefusesACorruptedResult) {
  const Stage stage = staged(GetParam().name, GetParam().options, GetParam().words);
  Request request{.dtype = DType::kFloat64};
  std::vector<Array> arrays;
  for (const Shape& shape : GetParam().inputs) {
    request.inputs.push_back(arrays.emplace_back(sample(shape)).spec);
    request.names.emplace_back("x");
  }
  const auto problem = stage.operation->infer(request);
  std::vector<const Array*> inputs;
  for (size_t i = 0; i < arrays.size(); ++i) {
    if (problem->inputs[i].sparse()) arrays[i] = to_sparse(arrays[i], host_);
    inputs.push_back(&arrays[i]);
  }
  Array output = host_.allocate(problem->output.value_or(Spec()));
  Facts facts;
  problem->prepare(stage.declaration->variants.back(), host_)({inputs, request.names, output, host_, facts});
  ASSERT_TRUE(problem->check(inputs, output, host_.workers).passed());

  const Index victim = output.spec.stored() / 3;
  const Complex<double> right = output.at(victim);
  for (const double wrong : {right.re + (is_floating(output.dtype()) ? 1e-5 : 1), double{NAN}}) {
    if (std::isnan(wrong) && !is_floating(output.dtype())) continue;
    visit(output.dtype(), [&]<class T>(T) { output.data<T>()[victim] = convert<T>(Complex<double>{wrong, right.im}); });
    EXPECT_FALSE(problem->check(inputs, output, host_.workers).passed()) << wrong;
  }
}

INSTANTIATE_TEST_SUITE_P(
    Operations, Reference,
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
        Case{"sparse-solve", {}, {{9, 9}, {9}}}, Case{"gen", {{"KIND", "range"}, {"--shape", "9x7"}}, {}},
        Case{"gen", {{"KIND", "poisson"}, {"--shape", "4x3"}}, {}}));

}  // namespace
}  // namespace gpukit

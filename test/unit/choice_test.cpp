#include "lib/engine/choice.hpp"

#include <gtest/gtest.h>

#include "test/unit/staged.hpp"

namespace gpukit {
namespace {

Choice choice_for(std::string_view name, Index side, Settings settings = {}, const RuntimeState& state = {},
                  DType dtype = DType::kFloat32) {
  std::vector<Stage> chain;
  chain.push_back(staged(name));
  const size_t inputs = chain[0].declaration->inputs.size();
  const auto problem = chain[0].operation->infer(
      {std::vector(inputs, Spec{dtype, {side, side}}), std::vector<std::string>(inputs, "x")});
  const Problem* const pointer = problem.get();
  settings.threads = 16;
  return choose(chain, {&pointer, 1}, settings, state)[0];
}

std::string_view first(const Choice& choice) { return choice.order.front()->name; }

const RuntimeState kWarm{.gpu_started = true, .loaded_libraries = ~0U};

TEST(Choice, ASmallJobOpensNothing) {
  EXPECT_EQ(first(choice_for("matmul", 20)), "direct");
  EXPECT_EQ(first(choice_for("matmul", 1000)), "openblas");
}

TEST(Choice, ALoneTransposeDoesNotEarnTheGpu) { EXPECT_EQ(first(choice_for("transpose", 8192)), "blocked"); }

TEST(Choice, ALibraryMustEarnItsOpening) {
  EXPECT_EQ(first(choice_for("matmul", 6000, {}, {}, DType::kFloat64)), "register-tiled");
  EXPECT_EQ(first(choice_for("matmul", 32768, {}, {}, DType::kFloat64)), "cublas");
  EXPECT_EQ(first(choice_for("matmul", 6000, {}, kWarm, DType::kFloat64)), "cublas");
}

TEST(Choice, TensorCoresTakeLargeSingleProducts) {
  EXPECT_EQ(first(choice_for("matmul", 8192)), "tensor");
  EXPECT_EQ(choice_for("matmul", 8192, {}, kWarm).order[1]->name, "cublas");
  EXPECT_EQ(first(choice_for("matmul", 512, {.backend = BackendOption::kGpu}, kWarm)), "cublas");
}

TEST(Choice, AStartedOrSharedGpuTakesSmallerJobs) {
  EXPECT_FALSE(choice_for("matmul", 2048).order.front()->on_gpu());
  EXPECT_TRUE(choice_for("matmul", 2048, {}, {.gpu_started = true}).order.front()->on_gpu());
  EXPECT_TRUE(choice_for("matmul", 2048, {.jobs = 1000}).order.front()->on_gpu());
  EXPECT_TRUE(choice_for("matmul", 2048, {.repeat = 1000}).order.front()->on_gpu());
}

TEST(Choice, OnlyAutoMayMoveToTheCpu) {
  const RuntimeState broken{.gpu_failure = "no driver"};
  const Choice automatic = choice_for("matmul", 8192, {}, broken);
  EXPECT_EQ(first(automatic), "openblas");
  EXPECT_EQ(automatic.reason, "no driver");
  EXPECT_TRUE(
      std::ranges::all_of(choice_for("matmul", 20, {.backend = BackendOption::kGpu}, broken).order, &Variant::on_gpu));
  EXPECT_THROW(choice_for("sobel", 20, {.backend = BackendOption::kLibrary}), Error);
}

}  // namespace
}  // namespace gpukit

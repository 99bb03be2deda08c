#include "lib/ops/gen/gen.hpp"

#include <algorithm>
#include <numeric>

#include "lib/device/for_each.hpp"
#include "lib/model/operation.hpp"

namespace gpukit {
namespace {

bool is_random(Pattern pattern) { return pattern == Pattern::kUniform || pattern == Pattern::kNormal; }

class Gen final : public Operation {
 public:
  void declare(Options& options) override {
    options
        .choice("KIND", pattern_,
                Choices<Pattern>{{"zeros", Pattern::kZeros},
                                 {"ones", Pattern::kOnes},
                                 {"identity", Pattern::kIdentity},
                                 {"range", Pattern::kRange},
                                 {"uniform", Pattern::kUniform},
                                 {"normal", Pattern::kNormal},
                                 {"poisson", Pattern::kPoisson},
                                 {"elasticity", Pattern::kElasticity}},
                "What to make. poisson is the sparse float64 Laplacian of a grid. elasticity is the stiffness of a "
                "block of bricks, "
                "with the further results coordinates and mass. The others are float32 unless "
                "--dtype says otherwise.")
        .required = true;
    options
        .value(
            "--shape", "S", shape_, [](const std::string& text) { return parse_indices(text, "xX,", 0); },
            "The extents, rows first, such as 1080x1920x3.")
        .required = true;
    options.count(
        "--seed", seed_, 0, INT64_MAX,
        "The same seed gives the same numbers on every back end. Those of normal may differ by rounding. Default: 0.");
  }

  Binding bind(std::vector<std::string> words, const Surroundings& /*around*/) override {
    Binding binding{.inputs = std::move(words)};
    if (pattern_ == Pattern::kElasticity) binding.extra_results = {"coordinates", "mass"};
    return binding;
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    if (pattern_ == Pattern::kElasticity) return elastic_block(shape_, request.wanted);
    return std::make_unique<GenProblem>(pattern_.value_or(Pattern::kZeros), shape_, seed_,
                                        request.dtype.value_or(DType::kFloat32));
  }

 private:
  std::optional<Pattern> pattern_;
  Shape shape_;
  Index seed_ = 0;
};

}  // namespace

GenProblem::GenProblem(Pattern pattern, Shape shape, std::uint64_t seed, DType wanted)
    : pattern_(pattern), shape_(std::move(shape)), seed_(seed) {
  const Index count = element_count(shape_);
  if (pattern == Pattern::kPoisson) {
    if (count == 0 || count > INT32_MAX || shape_.size() > kMaxRank) {
      refuse("the grid is {}, but it must have 1 to {} points, on at most {} axes.", describe_extents(shape_),
             INT32_MAX, kMaxRank);
    }
    poisson_.rank = static_cast<int>(shape_.size());
    std::ranges::copy(shape_, poisson_.extent);
    std::ranges::copy(strides_of(shape_), poisson_.stride);
    output = {DType::kFloat64, {count, count}, poisson_.entries_before(count)};
    return;
  }
  if (pattern == Pattern::kIdentity) {
    if (shape_.size() > 2) refuse("an identity has two axes, not {}. Use --shape N or NxM.", describe_extents(shape_));
    shape_ = {shape_.front(), shape_.back()};
  }
  const bool counts = pattern == Pattern::kRange && !is_floating(wanted);
  output = {counts ? DType::kInt64 : floating_type(is_complex(wanted), is_double(wanted)), shape_};
  begin_.resize(shape_.size());
}

std::vector<size_t> GenProblem::tile_axes() const {
  if (output->sparse()) return {};
  return all_axes(shape_.size() > kMaxRank ? 1 : shape_.size());
}

Tile GenProblem::tile(const Box& box) const {
  auto part = std::make_unique<GenProblem>(pattern_, shape_, seed_, output->dtype);
  part->begin_ = box.begin;
  part->output->shape = box.extent;
  return {std::move(part)};
}

BoxInArray GenProblem::box_in_array() const {
  const Shape strides = strides_of(shape_);
  BoxInArray box{.first = std::inner_product(begin_.begin(), begin_.end(), strides.begin(), Index{0})};
  if (std::equal(shape_.begin() + 1, shape_.end(), output->shape.begin() + 1)) return box;
  box.rank = static_cast<int>(shape_.size());
  std::ranges::copy(output->shape, box.extent);
  std::ranges::copy(strides, box.stride);
  return box;
}

Cost GenProblem::cost(const Variant& /*variant*/) const {
  return {footprint(), (pattern_ == Pattern::kNormal ? 100
                        : is_random(pattern_)        ? 40
                                                     : 4) *
                           static_cast<double>(output->stored())};
}

Step GenProblem::prepare(const Variant& /*variant*/, const Workspace& /*workspace*/) const {
  return [this](const Run& run) {
    if (pattern_ == Pattern::kPoisson) {
      PoissonRow row = poisson_;
      row.offsets = run.output.csr->offsets();
      row.columns = run.output.csr->columns();
      row.values = run.output.data<double>();
      for_each(run.workspace, output->shape[0], row);
      return;
    }
    const auto generate = [&]<class T>(T) {
      for_each(run.workspace, output->stored(),
               Generate<T>{pattern_, shape_.back(), seed_, box_in_array(), run.output.data<T>()});
    };
    if (output->dtype == DType::kInt64) {
      generate(std::int64_t{});
    } else {
      visit_floating(output->dtype, generate);
    }
  };
}

Declaration declare_gen() {
  return {
      .name = "gen",
      .summary = "Make an array: constant, counting, random, or a sparse test system.",
      .variants = {{"counter", Backend::kKernel, "each element from its index, one per thread", 0.3},
                   {"threaded", Backend::kCpu, "the same on all threads", 0.035}},
      .examples = {"gen normal --shape 300x200 --seed 7 -o a.npy", "gen poisson --shape 32x32x32 -o poisson.mtx",
                   "gen elasticity --shape 12x3x3 -o stiffness.npz -o mass=mass.npz -o coordinates=nodes.npy"},
      .bench = {{64, 256, 1024, 4096}, {}, "normal --shape {n}x{n}"},
      .make = make_operation<Gen>,
  };
}

}  // namespace gpukit

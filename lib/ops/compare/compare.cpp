#include <algorithm>
#include <cstring>
#include <mutex>

#include "lib/arrays/comparison.hpp"
#include "lib/model/operation.hpp"

namespace gpukit {
namespace {

struct Tolerances {
  double absolute = 0;
  double relative = 0;
  bool elementwise = false;
};

struct Differences {
  double largest = 0;    // of |A - B|
  double reference = 0;  // the largest |B|
  Index non_finite = 0;  // places where NaN or infinity do not coincide
  Index outside = 0;     // of their own tolerance

  void add(const Differences& other) {
    largest = std::max(largest, other.largest);
    reference = std::max(reference, other.reference);
    non_finite += other.non_finite;
    outside += other.outside;
  }
};

Differences differences_of(const Array& a, const Array& b, const Tolerances& tolerances, const Workers& workers) {
  const bool complex = is_complex(a.dtype()) || is_complex(b.dtype());
  const auto is_nan = [](Exact z) { return std::isnan(z.real()) || std::isnan(z.imag()); };
  Differences total;
  std::mutex mutex;
  workers.for_ranges(a.spec.stored(), kGrain, [&](Index begin, Index end) {
    Differences d;
    for (Index i = begin; i < end; ++i) {
      const Exact x = exact_at(a, i);
      const Exact y = exact_at(b, i);
      if (!is_finite(a.at(i)) || !is_finite(b.at(i))) {
        d.non_finite += x == y || (is_nan(x) && is_nan(y)) ? 0 : 1;
        continue;
      }
      const double gap =
          complex ? std::abs(x - y) : static_cast<double>(std::abs(precise_at(a, i).real() - precise_at(b, i).real()));
      const double size = complex ? std::abs(y) : std::abs(y.real());
      d.largest = std::max(d.largest, gap);
      d.reference = std::max(d.reference, size);
      d.outside += gap > tolerances.absolute + tolerances.relative * size ? 1 : 0;
    }
    const std::scoped_lock lock(mutex);
    total.add(d);
  });
  return total;
}

// The values of a sparse matrix wherever it or another of its shape has an entry.
Array on_joint_pattern(const Array& matrix, const Array& other, const Workspace& host) {
  const Index size = size_of(matrix.dtype());
  Array values = host.allocate({matrix.dtype(), {matrix.spec.stored() + other.spec.stored()}});
  host.zero(values.data(), values.spec.bytes());
  Index count = 0;
  for (Index row = 0, i = 0, j = 0; row < matrix.shape()[0]; ++row) {
    const auto column = [row](const Csr& csr, Index k) {
      return k < csr.offsets()[row + 1] ? csr.columns()[k] : INT32_MAX;
    };
    for (std::int32_t next = 0; (next = std::min(column(*matrix.csr, i), column(*other.csr, j))) < INT32_MAX; ++count) {
      if (column(*matrix.csr, i) == next) std::copy_n(matrix.data() + size * i++, size, values.data() + size * count);
      if (column(*other.csr, j) == next) ++j;
    }
  }
  values.spec.shape = {count};
  return values;
}

// Its result is the bytes of the Differences.
class TileDifferences final : public Problem {
 public:
  TileDifferences(const Spec& a, const Spec& b, Tolerances tolerances) : tolerances_(tolerances) {
    inputs = {a, b};
    output = {DType::kInt64, {sizeof(Differences) / sizeof(Index)}};
  }

  [[nodiscard]] Step prepare(const Variant& /*variant*/, const Workspace& /*workspace*/) const override {
    return [this](const Run& run) {
      *run.output.data<Differences>() = differences_of(run.input(0), run.input(1), tolerances_, run.workspace.workers);
    };
  }

 private:
  Tolerances tolerances_;
};

class CompareProblem final : public Problem {
 public:
  CompareProblem(const Request& request, Tolerances tolerances) : tolerances_(tolerances) {
    const bool sparse = std::ranges::all_of(request.inputs, &Spec::sparse) && !vector_length(request.inputs[0].shape);
    for (const Spec& input : request.inputs)
      inputs.push_back({input.dtype, input.shape, sparse ? input.nonzeros : std::nullopt});
  }

  [[nodiscard]] Step prepare(const Variant& /*variant*/, const Workspace& /*workspace*/) const override {
    return [this](const Run& run) { judge(shapes_agree() ? measure(run) : Differences(), run); };
  }

  // Where the shapes differ there is one tile, and it has no elements.
  [[nodiscard]] std::optional<Fold> fold() const override {
    if (inputs[0].sparse() || inputs[0].rank() == 0 || inputs[0].stored() == 0) return std::nullopt;
    const auto total = std::make_shared<Differences>();
    const auto part = [this](const Box& box) {
      const std::vector<Box> read{box_in(inputs[0].shape, box), box_in(inputs[1].shape, box)};
      return Tile{std::make_unique<TileDifferences>(Spec{inputs[0].dtype, read[0].extent},
                                                    Spec{inputs[1].dtype, read[1].extent}, tolerances_),
                  read};
    };
    return Fold{shapes_agree() ? inputs[0].shape : Shape{1}, part,
                [total](const Box& /*box*/, const Array& partial) { total->add(*partial.data<Differences>()); },
                [this, total](const Run& run) { judge(*total, run); }};
  }

 private:
  // A row, a column and a vector of one length agree.
  [[nodiscard]] bool shapes_agree() const {
    const std::optional<Index> length = vector_length(inputs[0].shape);
    return inputs[0].shape == inputs[1].shape || (length && length == vector_length(inputs[1].shape));
  }

  // The elements of a box of A, in an input of this shape.
  [[nodiscard]] Box box_in(const Shape& shape, const Box& box) const {
    if (!shapes_agree()) return Box::whole(Shape(shape.size()));
    if (shape == inputs[0].shape) return box;
    Box stretch = Box::whole(shape);
    const auto axis = std::ranges::max_element(shape) - shape.begin();
    stretch.begin[axis] = std::ranges::max(box.begin);
    stretch.extent[axis] = element_count(box.extent);
    return stretch;
  }

  [[nodiscard]] Differences measure(const Run& run) const {
    const Array& a = run.input(0);
    const Array& b = run.input(1);
    const Workspace& host = run.workspace;
    if (!a.spec.sparse()) return differences_of(a, b, tolerances_, host.workers);
    return differences_of(on_joint_pattern(a, b, host), on_joint_pattern(b, a, host), tolerances_, host.workers);
  }

  void judge(const Differences& d, const Run& run) const {
    const std::string names = run.names[0] + " and " + run.names[1];
    if (!shapes_agree()) {
      run.result.facts = {{"match", false}};
      fail(ErrorKind::kAnswer, "{} differ in shape: {} against {}.", names, describe(inputs[0].shape),
           describe(inputs[1].shape));
    }
    const double allowed = tolerances_.absolute + tolerances_.relative * d.reference;
    const bool close = tolerances_.elementwise ? d.outside == 0 : d.largest <= allowed;
    run.result.facts = {{"match", close && d.non_finite == 0},
                        {"max_difference", d.largest},
                        {"allowed", allowed},
                        {"non_finite_mismatches", d.non_finite}};
    if (d.non_finite > 0)
      fail(ErrorKind::kAnswer, "{} differ: NaN or infinity does not coincide in {}.", names,
           counted(d.non_finite, "place"));
    if (close) return;
    if (tolerances_.elementwise)
      fail(ErrorKind::kAnswer, "{} differ in {}, by up to {:.6g}.", names, counted(d.outside, "element"), d.largest);
    fail(ErrorKind::kAnswer,
         "{} differ by up to {:.6g}, where {:.6g} is allowed. To allow more, raise --atol or --rtol.", names, d.largest,
         allowed);
  }

  Tolerances tolerances_;
};

class Compare final : public Operation {
 public:
  void declare(Options& options) override {
    options.value("--atol", "V", absolute_, parse_non_negative, "The absolute tolerance. Default: 0.");
    options.value(
        "--rtol", "V", relative_, parse_non_negative,
        "The tolerance relative to the largest |B|. Default: 0 for integers, 1e-4 for float32, 1e-10 for float64.");
    options.flag("--elementwise", elementwise_, "Take --rtol relative to each element of B, as numpy.allclose does.");
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    const double coarser = std::max(usual_tolerance(request.inputs[0].dtype), usual_tolerance(request.inputs[1].dtype));
    return std::make_unique<CompareProblem>(request, Tolerances{absolute_, relative_.value_or(coarser), elementwise_});
  }

 private:
  double absolute_ = 0;
  std::optional<double> relative_;
  bool elementwise_ = false;
};

}  // namespace

Declaration declare_compare() {
  return {
      .name = "compare",
      .summary = "Compare two arrays. The exit code is 0 if they agree within a tolerance, and 3 if they do not.",
      .inputs = {"A", "B"},
      .variants = {{"host", Backend::kCpu, "on the CPU"}},
      .examples = {"fft data/a.npy then fft --inverse then compare data/a.npy --rtol 1e-5"},
      .plain = true,
      .hints = {.reports_only = true},
      .make = make_operation<Compare>,
  };
}

}  // namespace gpukit

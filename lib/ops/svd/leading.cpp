// The leading singular vectors of a matrix that is in memory, dense or sparse.
#include "lib/ops/svd/leading.hpp"

#include "lib/arrays/sparse_algebra.hpp"
#include "lib/ops/svd/krylov.hpp"
#include "lib/ops/svd/single_rows.hpp"

namespace gpukit {
namespace {

// Centring would fill a sparse matrix, so the means' share is subtracted from each product.
template <class T>
class SparseRows {
 public:
  using Block = VectorBlock<T>;

  SparseRows(const BlockAlgebra<T>& algebra, const Array& a)
      : algebra_(algebra), a_(a), turned_(sparse_transpose(a, algebra.place())) {}

  [[nodiscard]] std::vector<ColumnSpread> spreads() const {
    const Workspace& place = algebra_.place();
    const Index columns = turned_.shape()[0];
    const std::vector<Index> offsets = place.fetch(turned_.csr->offsets(), columns + 1);
    const std::vector<T> values =
        offsets.back() > 0 ? place.fetch(turned_.data<T>(), offsets.back()) : std::vector<T>();
    std::vector<ColumnSpread> all(columns);
    for (Index column = 0; column < columns; ++column) {
      for (Index k = offsets[column]; k < offsets[column + 1]; ++k) all[column].add(ColumnSpread::of(values[k]));
      all[column].add({.count = static_cast<double>(a_.shape()[0]) - all[column].count});
    }
    return all;
  }

  void centre(const std::vector<double>& means) {
    if (means.empty()) return;
    std::vector<T> row;
    for (const double mean : means) row.push_back(make_number<T>(mean));
    means_ = algebra_.placed(row.data(), std::ssize(row), 1);
    const std::vector<T> ones(a_.shape()[0], make_number<T>(1));
    ones_ = algebra_.placed(ones.data(), std::ssize(ones), 1);
  }

  [[nodiscard]] Block forward(const Block& x) const { return product(a_, x, ones_, means_); }
  [[nodiscard]] Block backward(const Block& y) const {
    return algebra_.conjugate_of(product(turned_, algebra_.conjugate_of(y), means_, ones_));
  }

 private:
  // (matrix - column row') x.
  [[nodiscard]] Block product(const Array& matrix, const Block& x, const Block& column, const Block& row) const {
    const Block y = algebra_.times(view_of<T>(matrix), x);
    if (row.data != nullptr) algebra_.subtract(y, algebra_.times(column, algebra_.times(row, x, true)).view());
    return y;
  }

  const BlockAlgebra<T>& algebra_;
  const Array& a_;
  Array turned_;
  Block means_;
  Block ones_;
};

template <class T>
void find_leading(const LeadingProblem& problem, const Run& run) {
  const BlockAlgebra<T> algebra(run.workspace);
  const auto converge = [&](LeadingSearch<T>& search, const auto& a, Index number) {
    while (const std::optional<Visit> visit = search.visit()) search.take(answer_visit(a, *visit, search.operand()));
    search.deliver(run, number);
  };
  if (problem.inputs[0].sparse()) {
    SparseRows<T> a(algebra, run.input());
    LeadingSearch<T> search(problem, run.workspace, a.spreads());
    a.centre(search.means());
    return converge(search, a, 0);
  }
  for (Index number = 0; number < problem.matrices; ++number) {
    const T* const data = run.input().data<T>() + number * problem.rows * problem.columns;
    LeadingSearch<T> search(problem, run.workspace,
                            measure_spreads(run.workspace, data, problem.rows, problem.columns));
    converge(search, DenseRows<T>(algebra, data, problem.rows, problem.columns, search.means()), number);
  }
}

void find_leading_in_single(const LeadingProblem& problem, SingleRows& a, const Run& run) {
  const Workspace& place = run.workspace;
  for (Index number = 0; number < problem.matrices; ++number) {
    const float* const data = run.input().data<float>() + number * problem.rows * problem.columns;
    LeadingSearch<double> search(problem, place, measure_spreads(place, data, problem.rows, problem.columns));
    a.load(place, data, search.spreads(), problem.centred);
    while (const std::optional<Visit> visit = search.visit())
      search.take(a.answer(search.algebra(), *visit, search.operand()));
    search.deliver(run, number);
  }
}

}  // namespace

LeadingProblem::LeadingProblem(const Request& request, const Truncation& truncation)
    : name(request.names[0]),
      rank(truncation.rank),
      centred(truncation.centred),
      standardised(truncation.standardised) {
  const Spec& a = request.inputs[0];
  if (a.rank() < 2 || element_count(a.shape) == 0)
    refuse("{}, but it must be a matrix or a stack of matrices, and cannot be empty.", request.describe_input(0));
  const Shape stack(a.shape.begin(), a.shape.end() - 2);
  matrices = element_count(stack);
  rows = a.shape[a.rank() - 2];
  columns = a.shape.back();
  if (rank > std::min(rows, columns))
    refuse("{}, so --rank can be {} at most, and not {}.", request.describe_input(0), std::min(rows, columns), rank);
  if (std::max(rows, columns) > INT32_MAX / rank)
    refuse("{}, but {} singular vectors of that length have over 2^31 elements. Lower --rank.",
           request.describe_input(0), rank);

  const bool single = is_floating(a.dtype) && !is_double(a.dtype) && !request.wants_double();
  tolerance = truncation.tolerance.value_or(default_tolerance(single));
  const bool complex = is_complex(a.dtype);
  const auto result = [&](bool is_complex_result, const Shape& own) {
    Spec spec{floating_type(is_complex_result, true), stack};
    spec.shape.insert(spec.shape.end(), own.begin(), own.end());
    if (single) spec.metadata.rounds_to = floating_type(is_complex_result, false);
    return spec;
  };
  // A small matrix gains nothing by float32, and a narrow one is decomposed outright, to all digits.
  constexpr Index kFewestSingleValues = Index{1} << 22;
  constexpr double kLeastSingleTolerance = 1e-5;
  in_single = single && !complex && !a.sparse() && rows * columns >= kFewestSingleValues && block() < columns &&
              tolerance >= kLeastSingleTolerance;
  inputs = {{floating_type(complex, !in_single), a.shape, a.nonzeros}};
  const Spec values = result(false, {rank});
  Spec left = result(complex, {rows, rank});
  Spec right = result(complex, {rank, columns});
  left.metadata.row_names = a.metadata.row_names;
  left.metadata.dropped_rows = a.metadata.dropped_rows;
  right.metadata.columns = a.metadata.columns;
  if (centred) {
    for (Index i = 1; i <= rank && !a.metadata.columns.empty(); ++i)
      left.metadata.columns.push_back(fmt::format("pc{}", i));
    Spec mean = result(false, {columns});
    mean.metadata.columns = a.metadata.columns;
    output = left;
    further = {right, values, mean};
  } else {
    output = values;
    further = {left, right};
  }
  for (size_t i = 0; i < further.size(); ++i) {
    if (!request.wanted.further[i]) further[i].reset();
  }
}

// Few columns are taken all at once. Products in float32 are made in patches of eight vectors, so those are filled.
Index LeadingProblem::block() const {
  constexpr Index kPatch = 8;
  const Index least = block_size_for(rank);
  return columns <= 2 * least ? columns : in_single ? divide_up(least, kPatch) * kPatch : least;
}

Cost LeadingProblem::cost(const Variant& variant) const {
  const double visits = block() == columns ? 2 : 10;
  const Spec& a = inputs[0];
  const Index held = std::min(columns, kBlocksHeld * block());
  const double terms = static_cast<double>(a.stored()) * static_cast<double>(block()) +
                       static_cast<double>(matrices * columns) * static_cast<double>(held * held);
  const Index copies = in_single               ? SingleRows::scratch(rows, columns, block(), variant.on_gpu())
                       : centred || a.sparse() ? a.bytes()
                                               : 0;
  return {.bytes = 2 * visits * static_cast<double>(a.bytes()),
          .flops = visits *
                   (is_complex(a.dtype) ? 16
                    : in_single         ? 2
                                        : 4) *
                   terms,
          .scratch = copies + (3 * rows * block() + 4 * columns * held) * (is_complex(a.dtype) ? 16 : 8),
          .delay = variant.on_gpu() ? static_cast<double>(matrices) * visits * 2e-3 : 0};
}

Step LeadingProblem::prepare(const Variant& /*variant*/, const Workspace& workspace) const {
  start_block_iteration(workspace);
  start_block_algebra(workspace);
  if (in_single) {
    const auto a = std::make_shared<SingleRows>(workspace, rows, columns, block(), true);
    return [this, a](const Run& run) { find_leading_in_single(*this, *a, run); };
  }
  return [this](const Run& run) { visit_double(inputs[0].dtype, [&]<class T>(T) { find_leading<T>(*this, run); }); };
}

}  // namespace gpukit

// Block Krylov for the leading singular vectors. It never touches A, but asks for one visit to it after another, so the
// same code serves a matrix in memory and one that is read again from its file each time.
//
// The right vectors are sought as eigenvectors of A' A, which takes one visit a step and no memory for each row. The
// decomposition of A times those then gives values and left vectors that the squaring has not blurred, and a last visit
// measures the true residuals. If the values fall so steeply that those are too large, these two visits are repeated.
#pragma once

#include "kernels/eig/spreads.hpp"
#include "lib/ops/eig/subspace.hpp"
#include "lib/ops/svd/leading.hpp"

namespace gpukit {

// Of the columns of a row-major matrix in the workspace's place.
template <class Stored>
std::vector<ColumnSpread> measure_spreads(const Workspace& place, const Stored* data, Index rows, Index columns) {
  const Index stretches = divide_up(rows, MeasureSpreads<Stored>::kStretch);
  const auto spreads = place.scratch<ColumnSpread>(stretches * columns);
  for_each(place, stretches * columns, MeasureSpreads<Stored>{{data, rows, columns, columns, 1}, spreads.get()},
           grain_for(MeasureSpreads<Stored>::kStretch));
  for_each(place, columns, JoinSpreads{spreads.get(), stretches, columns}, grain_for(stretches));
  return place.fetch(spreads.get(), columns);
}

// Dense rows of A in the algebra's place, less the means if there are any.
template <class T>
class DenseRows {
 public:
  using Block = VectorBlock<T>;

  // Row-major rows are the columns of a block.
  DenseRows(const BlockAlgebra<T>& algebra, const T* data, Index rows, Index columns, const std::vector<double>& means)
      : algebra_(algebra), turned_{const_cast<T*>(data), columns, rows} {
    if (means.empty()) return;
    std::vector<T> row;
    for (const double mean : means) row.push_back(make_number<T>(mean));
    const Block here = algebra.placed(row.data(), columns, 1);
    turned_ = algebra.copy(turned_.view());
    algebra.subtract(turned_, {here.data, columns, rows, 1, 0});
  }

  [[nodiscard]] Block forward(const Block& x) const { return algebra_.times(turned_, x, true); }
  [[nodiscard]] Block backward(const Block& y) const {
    return algebra_.conjugate_of(algebra_.times(turned_, algebra_.conjugate_of(y)));
  }

 private:
  const BlockAlgebra<T>& algebra_;
  Block turned_;
};

template <class Rows, class T>
VectorBlock<T> answer_visit(const Rows& a, Visit visit, const VectorBlock<T>& x) {
  return visit == Visit::kForward ? a.forward(x) : a.backward(visit == Visit::kGram ? a.forward(x) : x);
}

template <class T>
class LeadingSearch {
 public:
  using Block = VectorBlock<T>;

  LeadingSearch(const LeadingProblem& problem, const Workspace& place, std::vector<ColumnSpread> spreads)
      : problem_(problem), algebra_(place), spreads_(std::move(spreads)), block_(problem.block()) {
    algebra_.keep_buffers();
    choose_scales();
    space_.emplace(algebra_, problem.columns, std::min(problem.columns, kBlocksHeld * block_));
    ask(Visit::kGram, space_->admit(algebra_.random(problem.columns, block_)));
  }

  // The visit that is wanted next, if any, and its x.
  [[nodiscard]] std::optional<Visit> visit() const { return visit_; }
  [[nodiscard]] const Block& operand() const { return operand_; }

  [[nodiscard]] const BlockAlgebra<T>& algebra() const { return algebra_; }
  [[nodiscard]] const std::vector<ColumnSpread>& spreads() const { return spreads_; }

  // Empty unless the problem is centred.
  [[nodiscard]] const std::vector<double>& means() const { return means_; }

  // The answer may be spoilt.
  void take(const Block& answer) {
    ++visits_;
    if (visit_ == Visit::kForward) return take_forward(answer);
    const Block scaled = algebra_.with_rows_scaled(answer, scales_);
    visit_ == Visit::kGram ? take_gram(scaled) : take_backward(scaled);
  }

  // As the results for one matrix of the stack, which are in the algebra's place.
  void deliver(const Run& run, Index number) {
    const Index rank = problem_.rank;
    const Block rows_of_vt = algebra_.conjugate_of(right_);
    apply_sign_rule(run.workspace, rows_of_vt.view(), left_.view());
    for (double& value : values_) value /= unit_;
    run.result.facts = {{"visits", visits_}, {"residual", residual_}};
    if (problem_.centred) {
      deliver_components(run);
    } else {
      run.workspace.put(run.output.data<double>() + number * rank, values_.data(), rank * Index{sizeof(double)});
      if (run.further[0].buffer)
        algebra_.store(left_.view().transposed(), run.further[0].data<T>() + number * left_.size());
      if (run.further[1].buffer) algebra_.store(rows_of_vt.view(), run.further[1].data<T>() + number * right_.size());
    }
    run.workspace.log->progress("");
    run.workspace.wait();
  }

 private:
  static constexpr double kRounding = 64 * 0x1p-52;

  // The matrix that is decomposed is A diag(scales_). Without --standardize they only keep the squares in range,
  // and leave out the columns that centring makes zero.
  void choose_scales() {
    const double largest = std::ranges::max(spreads_, {}, &ColumnSpread::largest).largest;
    if (std::isinf(largest)) {
      refuse("{} has NaN or infinite values.{}", problem_.name,
             problem_.centred ? " For a table with gaps, add --missing drop or --missing mean." : "");
    }
    unit_ = problem_.standardised ? 1 : power_of_two_against(largest);
    for (const ColumnSpread& column : spreads_) {
      const bool constant = problem_.centred && column.squares == 0 && column.largest == std::abs(column.mean());
      if (problem_.centred && !constant && !std::isnormal(column.squares)) {
        fail(ErrorKind::kAnswer, "the variance of {}, whose values reach {:.1e}, is out of range. Scale it first.",
             problem_.name, column.largest);
      }
      scales_.push_back(constant ? 0 : problem_.standardised ? std::sqrt(column.count / column.squares) : unit_);
      if (problem_.centred) means_.push_back(column.mean());
      if (problem_.centred && problem_.inputs[0].sparse())
        cancelled_ = std::hypot(cancelled_, column.mean() * scales_.back() * std::sqrt(column.count));
    }
  }

  void ask(Visit visit, const Block& x) {
    visit_ = visit;
    operand_ = visit == Visit::kBackward ? x : algebra_.with_rows_scaled(x, scales_);
  }

  void take_gram(const Block& images) {
    constexpr Index kMostVisits = 1000;
    constexpr double kShare = 0.9;  // of the tolerance; the rest is for the rounding of the last two visits
    space_->supply(images);
    // Nothing has converged in a random block, and its images span what its residuals would. In double precision those
    // are still worth their cost, since they keep a steep spectrum's small directions apart.
    if (problem_.in_single && space_->size() <= block_) {
      const Block added = space_->admit(images);
      if (added.columns > 0) return ask(Visit::kGram, added);
    }
    std::vector<double> squares = space_->find_best();
    std::ranges::reverse(squares);
    std::vector<Index> order(space_->size());
    std::iota(order.rbegin(), order.rend(), 0);
    if (space_->capacity() < problem_.columns && space_->size() + block_ > space_->capacity())
      order.resize(kBlocksKept * block_);
    space_->keep(order);

    squares.resize(std::min(block_, space_->size()));
    // The rounding of the visits leaves a little of each residual within the space, where no step could remove it.
    const Block residuals = space_->best_pairs(squares).residuals;
    space_->project_out(residuals);
    const std::vector<double> errors = algebra_.lengths(residuals);
    const double largest = std::sqrt(std::max(squares[0], 0.0));
    const double blur = (problem_.in_single ? 0x1p-24 : kRounding / 8) * (largest + cancelled_);
    // A visit in float32 is bound by reading A, so vectors that meet the tolerance go on helping the others.
    std::vector<Index> improved;
    Index converged = residuals.columns;  // of the first vectors
    for (Index i = 0; i < residuals.columns; ++i) {
      if (errors[i] <= largest * blur) continue;
      const bool open = errors[i] > largest * kShare * problem_.tolerance * std::sqrt(std::max(squares[i], 0.0));
      if (open) converged = std::min(converged, i);
      if (open || problem_.in_single) improved.push_back(i);
    }
    if (converged < problem_.rank && visits_ < kMostVisits) {
      algebra_.place().log->progress(fmt::format("step {}: {} of {} values", visits_, converged, problem_.rank));
      const Block added = space_->admit(algebra_.pick(residuals, improved));
      if (added.columns > 0) return ask(Visit::kGram, added);
    }
    right_ = space_->best_vectors(problem_.rank);
    space_.reset();
    ask(Visit::kForward, right_);
  }

  // Images of nearly converged vectors are nearly orthogonal. Their Gram matrix then gives a QR decomposition that is
  // good to rounding, and only its small R is left to decompose.
  [[nodiscard]] typename BlockAlgebra<T>::Singular decompose(const Block& images) const {
    constexpr double kMostMagnification = 8;
    const BlockAlgebra<T> host(algebra_.place().on_host());
    const Block gram = host.taken_from(algebra_, algebra_.adjoint_times(images, images));
    const Block r_inverse = host.whitening(gram, kMostMagnification);
    if (r_inverse.columns == 0) return algebra_.decompose(images);
    const auto of_r = host.decompose(host.adjoint_times(r_inverse, gram));
    return {algebra_.times(images, algebra_.taken_from(host, host.times(r_inverse, of_r.left))), of_r.values,
            algebra_.taken_from(host, of_r.right)};
  }

  void take_forward(const Block& images) {
    const auto parts = decompose(images);
    left_ = parts.left;
    values_ = parts.values;
    right_ = algebra_.times(right_, parts.right);
    ask(Visit::kBackward, left_);
  }

  void take_backward(const Block& images) {
    constexpr Index kMostRepeats = 100;
    std::vector<double> negated = values_;
    for (double& value : negated) value = -value;
    const Block residuals = algebra_.copy(images.view());
    algebra_.add(residuals, right_.view(), negated);
    const double error = std::ranges::max(algebra_.lengths(residuals));
    residual_ = values_[0] > 0 ? error / values_[0] : 0;
    const double rounding = kRounding * std::sqrt(static_cast<double>(problem_.rank + 16)) * (values_[0] + cancelled_);
    if (error <= std::max(problem_.tolerance * values_[0], rounding)) {
      visit_.reset();
      return;
    }
    if (++repeats_ == kMostRepeats) {
      fail(ErrorKind::kAnswer,
           "the singular vectors of {} did not converge: the residual is {:.1e}, but --tol is {:.1e}. Raise --tol.",
           problem_.name, residual_, problem_.tolerance);
    }
    left_ = {};
    right_ = decompose(images).left;
    ask(Visit::kForward, right_);
  }

  void deliver_components(const Run& run) const {
    const auto put = [&](Array& to, const std::vector<double>& values) {
      if (to.buffer) run.workspace.put(to.data(), values.data(), std::ssize(values) * Index{sizeof(double)});
    };
    algebra_.scale_columns(left_, values_);
    algebra_.store(left_.view().transposed(), run.output.data<T>());
    if (run.further[0].buffer) algebra_.store(right_.view(), run.further[0].data<T>());

    double total = 0;
    std::vector<double> means = means_;
    for (size_t i = 0; i < means.size(); ++i) {
      const double scale = problem_.standardised && scales_[i] > 0 ? scales_[i] : 1;
      means[i] *= scale;
      total += spreads_[i].squares * scale * scale;
    }
    std::vector<double> variances;
    FactList shares;
    for (const double value : values_) {
      variances.push_back(value * value / static_cast<double>(problem_.rows - 1));
      shares.items.emplace_back(total > 0 ? value * value / total : 0);
    }
    put(run.further[1], variances);
    put(run.further[2], means);
    run.result.facts.emplace_back("variance_ratio", shares);
  }

  const LeadingProblem& problem_;
  BlockAlgebra<T> algebra_;
  std::vector<ColumnSpread> spreads_;
  Index block_;
  std::vector<double> means_;
  std::vector<double> scales_;
  double unit_ = 1;       // by which the scales have multiplied the values
  double cancelled_ = 0;  // the size of the means, if they are subtracted only after each product
  std::optional<SearchSpace<T>> space_;
  std::optional<Visit> visit_;
  Block operand_;
  Block left_;
  Block right_;
  std::vector<double> values_;
  double residual_ = 0;
  Index visits_ = 1;  // the spreads took one
  Index repeats_ = 0;
};

}  // namespace gpukit

// The sequential build of MUMPS, with gpukit's ordering and threads. Controls and results are numbered from 1, as in
// MUMPS's manual.
#include <dmumps_c.h>
#include <zmumps_c.h>

#include <algorithm>
#include <array>
#include <mutex>

#include "lib/algebra/openblas.hpp"
#include "lib/algebra/ordering/ordering.hpp"
#include "lib/algebra/sonames.hpp"
#include "lib/algebra/sparse_factors.hpp"
#include "lib/algebra/threaded_blas.hpp"
#include "lib/core/error.hpp"
#include "lib/core/text.hpp"
#include "lib/system/job.hpp"
#include "lib/system/stopwatch.hpp"

namespace gpukit {
namespace {

// Its instances share Fortran module variables, so only one may work at a time.
std::mutex mumps_mutex;

template <class T>
using MumpsState = std::conditional_t<kIsComplex<T>, ZMUMPS_STRUC_C, DMUMPS_STRUC_C>;

template <class T>
auto mumps_entry() {
  openblas();  // first, so that it starts no threads of its own
  static const SharedLibrary kLibrary(kIsComplex<T> ? kComplexMumps : kRealMumps, {},
                                      fmt::format("Install MUMPS (the package {}).", kMumpsPackage));
  return reinterpret_cast<void (*)(MumpsState<T>*)>(kLibrary.find(kIsComplex<T> ? "zmumps_c" : "dmumps_c"));
}

// One analysis of a matrix, and its factors.
template <class T>
class Mumps {
 public:
  enum Control : std::uint8_t {
    kErrorStream = 1,
    kDiagnosticStream = 2,
    kInformationStream = 3,
    kVerbosity = 4,
    kMatching = 6,
    kOrdering = 7,
    kScaling = 8,
    kUntransposed = 9,
    kSparePercent = 14,
    kSymbolicMethod = 58,
  };

  // Without `places`, MUMPS first moves large entries to the diagonal, and then orders by minimum degree.
  Mumps(const SparseMatrix<T>& a, bool one_triangle, std::vector<int> places, const Workspace& host)
      : host_(host), places_(std::move(places)) {
    list_entries(a, one_triangle);
    constexpr int kGeneralSymmetric = 2;
    constexpr int kWorld = -987654;
    state_.sym = one_triangle ? kGeneralSymmetric : 0;
    state_.par = 1;
    state_.comm_fortran = kWorld;
    run(kBegin);
    for (const Control stream : {kErrorStream, kDiagnosticStream, kInformationStream, kVerbosity}) control(stream) = 0;
    constexpr int kGiven = 1;
    constexpr int kMinimumDegree = 6;  // the form that sets dense rows aside
    constexpr int kByColumnCounts = 2;
    control(kOrdering) = places_.empty() ? kMinimumDegree : kGiven;
    control(kSymbolicMethod) = kByColumnCounts;
    if (!places_.empty()) control(kMatching) = control(kScaling) = 0;
    for (int& place : places_) ++place;
    state_.n = static_cast<int>(a.rows);
    state_.nnz = std::ssize(values_);
    state_.irn = rows_.data();
    state_.jcn = columns_.data();
    state_.a = reinterpret_cast<Value*>(values_.data());
    state_.perm_in = places_.data();
  }
  Mumps(const Mumps&) = delete;
  Mumps& operator=(const Mumps&) = delete;

  ~Mumps() {
    const std::scoped_lock lock(mumps_mutex);
    state_.job = kEnd;
    entry_(&state_);
  }

  void analyse() {
    analysed_ = run(kAnalyse) >= 0;
    forecast_ = analysed_ ? Forecast{state_.rinfog[1 - 1] * (kIsComplex<T> ? 4 : 1), 1e6 * result(17)} : Forecast();
  }

  [[nodiscard]] const Forecast& forecast() const { return forecast_; }
  [[nodiscard]] int negative_pivots() const { return result(12); }

  // A pivot must be at least `threshold` times the largest entry of its column. False if A is singular.
  bool factorise(double threshold) {
    if (!analysed_) return false;
    state_.cntl[1 - 1] = threshold;
    // Pivots that are put off enlarge the factors beyond the forecast.
    constexpr int kMostSparePercent = 20000;
    for (int status = run(kFactorise); lacks_room(status); status = run(kFactorise)) {
      control(kSparePercent) = 2 * control(kSparePercent) + 30;
      if (control(kSparePercent) > kMostSparePercent) throw std::bad_alloc();
    }
    return result(1) >= 0;
  }

  void solve(std::vector<T>& x, bool adjoint) {
    const auto conjugate_all = [&] {
      if (adjoint && kIsComplex<T>) std::ranges::transform(x, x.begin(), conjugate<T>);
    };
    conjugate_all();
    control(kUntransposed) = adjoint ? 0 : 1;
    state_.rhs = reinterpret_cast<Value*>(x.data());
    if (run(kSolve) < 0) std::ranges::fill(x, make_number<T>(NAN));
    conjugate_all();
  }

 private:
  using State = MumpsState<T>;
  using Value = std::remove_pointer_t<decltype(State::a)>;
  enum Task : std::int8_t { kEnd = -2, kBegin = -1, kAnalyse = 1, kFactorise = 2, kSolve = 3 };

  static bool lacks_room(int status) { return std::ranges::count(std::array{-8, -9, -14, -17, -20}, status) > 0; }

  int& control(Control number) { return state_.icntl[number - 1]; }
  [[nodiscard]] int result(int number) const { return state_.infog[number - 1]; }

  void list_entries(const SparseMatrix<T>& a, bool one_triangle) {
    const auto room = static_cast<size_t>(one_triangle ? a.offsets[a.rows] / 2 + a.rows : a.offsets[a.rows]);
    rows_.reserve(room);
    columns_.reserve(room);
    values_.reserve(room);
    for (Index row = 0; row < a.rows; ++row) {
      for (Index k = a.offsets[row]; k < a.offsets[row + 1] && (!one_triangle || a.columns[k] <= row); ++k) {
        rows_.push_back(static_cast<int>(row) + 1);
        columns_.push_back(a.columns[k] + 1);
        values_.push_back(a.values[k]);
      }
    }
  }

  // Returns the status, which is negative for a failure.
  int run(Task task) {
    Stopwatch since_shown;
    ThreadedBlas blas(host_.workers, [&](double flops) {
      if (task != kFactorise || since_shown.seconds() < 0.1) return;
      since_shown = {};
      host_.log->progress(fmt::format("factorising: {:.0f}%", std::min(99.0, 100 * flops / forecast_.flops)));
    });
    {
      const std::scoped_lock lock(mumps_mutex);
      state_.job = task;
      entry_(&state_);
    }
    blas.check();
    if (const int status = result(1); status == -5 || status == -7 || status == -13) throw std::bad_alloc();
    return result(1);
  }

  void (*entry_)(State*) = mumps_entry<T>();
  Workspace host_;
  State state_{};
  std::vector<int> places_;
  std::vector<int> rows_;
  std::vector<int> columns_;
  std::vector<T> values_;
  bool analysed_ = false;
  Forecast forecast_;
};

template <class T>
class Multifrontal final : public SparseFactoriser<T> {
 public:
  Multifrontal(const SparseMatrix<T>& a, Symmetry symmetry, const Workspace& host)
      : a_(a),
        // MUMPS has no form for complex Hermitian matrices.
        one_triangle_(symmetry == (kIsComplex<T> ? Symmetry::kComplexSymmetric : Symmetry::kHermitian)),
        host_(host) {
    mumps_entry<T>();  // before any work, in case it is missing
    host.log->progress("ordering");
    if (symmetry != Symmetry::kNone || is_like_a_mesh(a))
      places_ = dissect({a.rows, a.offsets, a.columns}, host.workers).places;
    analyse();
  }

  Forecast forecast(const Forecast& /*limits*/) override { return mumps_->forecast(); }

  [[nodiscard]] bool suits(Pivoting pivoting) const override { return pivoting != Pivoting::kNone || one_triangle_; }

  SparseFactors<T> factorise(Pivoting pivoting) override {
    if (pivoting == Pivoting::kPartial && std::exchange(one_triangle_, false)) analyse();
    const bool done = mumps_->factorise(pivoting == Pivoting::kNone ? 0 : pivoting == Pivoting::kPartial ? 0.5 : 0.01);
    // Without pivoting an indefinite matrix is often solved too, and refinement tells whether it was.
    const bool definite = !kIsComplex<T> && pivoting == Pivoting::kNone && mumps_->negative_pivots() == 0;
    const std::string_view title = !one_triangle_ ? "sparse LU" : definite ? "sparse Cholesky" : "sparse LDL'";
    if (!done) return {{}, title};
    return {[mumps = mumps_.get()](std::vector<T>& x, bool adjoint) { mumps->solve(x, adjoint); }, title};
  }

 private:
  void analyse() {
    mumps_.reset();
    mumps_ = std::make_unique<Mumps<T>>(a_, one_triangle_, places_, host_);
    mumps_->analyse();
    host_.log->detail(fmt::format("factorising would take {:.1e} flops and {}.", mumps_->forecast().flops,
                                  describe_bytes(mumps_->forecast().bytes)));
  }

  SparseMatrix<T> a_;
  bool one_triangle_;
  Workspace host_;
  std::vector<int> places_;
  std::unique_ptr<Mumps<T>> mumps_;
};

}  // namespace

template <class T>
std::unique_ptr<SparseFactoriser<T>> make_multifrontal(const SparseMatrix<T>& a, Symmetry symmetry,
                                                       const Workspace& host) {
  return std::make_unique<Multifrontal<T>>(a, symmetry, host);
}

template std::unique_ptr<SparseFactoriser<double>> make_multifrontal(const SparseMatrix<double>&, Symmetry,
                                                                     const Workspace&);
template std::unique_ptr<SparseFactoriser<Complex<double>>> make_multifrontal(const SparseMatrix<Complex<double>>&,
                                                                              Symmetry, const Workspace&);

}  // namespace gpukit

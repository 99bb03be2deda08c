// An exact search in rounds, written once for all variants. A round screens some points by a rounded product, ranks the
// few that might be nearer than a query's farthest so far, and so raises the bar for the next round.
//
// Each round takes as many points as all before it, as far as memory allows. Of points in no particular order, it then
// lets about --count through for each query. The copy of the points is shuffled, so that sorted ones behave alike.
#include <numbers>
#include <numeric>

#include "kernels/common/card.hpp"
#include "kernels/nearest/ranking.hpp"
#include "lib/algebra/openblas.hpp"
#include "lib/cuda/blas.hpp"
#include "lib/device/for_each_team.hpp"
#include "lib/ops/nearest/nearest.hpp"

namespace gpukit {
namespace {

Index padded_for_screen(Index rows) { return divide_up(rows, kScreenPoints) * kScreenPoints; }

Index rows_of_copy(Index rows, Screening screening) { return uses_halves(screening) ? padded_for_screen(rows) : rows; }

// The most that one round takes.
struct SearchTiling {
  Index queries;
  Index points;
  Index pitch;  // of the copies

  SearchTiling(const NeighbourSearch& search, Screening screening) {
    const bool on_gpu = screening != Screening::kOpenBlas;
    const Index pairs = Index{1} << (uses_halves(screening) ? 30 : on_gpu ? 26 : 22);
    const Index listed = Index{1} << (on_gpu ? 24 : 20);  // neighbours in all heaps
    const Index most = std::clamp<Index>(listed / search.count, 1, on_gpu ? 16384 : 1024);
    queries = divide_up(search.queries, divide_up(search.queries, most));
    if (uses_halves(screening) && queries < search.queries)
      queries = divide_up(queries, Panels::kLines) * Panels::kLines;
    points = std::min(padded_for_screen(search.points), pairs / queries / kScreenPoints * kScreenPoints);
    pitch = uses_halves(screening) ? divide_up(search.width, Panels::kDepth) * Panels::kDepth : search.width;
  }
};

// Steps of the golden section visit every row once, and spread the first visits evenly.
Index shuffling_stride(Index rows) {
  if (rows > INT32_MAX) return 1;  // place * stride would overflow
  auto stride = static_cast<Index>(static_cast<double>(rows) / std::numbers::phi);
  while (std::gcd(stride, rows) != 1) ++stride;
  return stride;
}

// The inputs are of type T, and the copies that are multiplied of type Stored.
template <class T, class Stored>
class NeighbourFinder {
 public:
  NeighbourFinder(const NeighbourSearch& search, Screening screening, const Run& run)
      : search_(search),
        screening_(screening),
        tiling_(search, screening),
        run_(run),
        place_(run.workspace),
        alone_(run.inputs.size() == 1),
        survey_(place_.scratch<RowSurvey>(1)),
        centre_(place_.constants(std::vector<double>(search.width))),
        tolls_(place_.scratch<Real>(padded_for_screen(search.points))),
        bars_(place_.scratch<Real>(tiling_.queries)),
        products_(kInHalves ? nullptr : place_.scratch<T>(tiling_.queries * tiling_.points)),
        ruled_out_(place_.scratch<std::uint32_t>(tiling_.queries * tiling_.points / kWordPoints)),
        points_(measured(run.inputs.size() - 1)),
        queries_(alone_ ? points_ : measured(0)) {
    if (search.metric == Metric::kL2)
      points_.rows.scale = queries_.rows.scale = std::min(points_.rows.scale, queries_.rows.scale);
    points_.rows.stride = shuffling_stride(search.points);

    // Distances are the same about any centre, and the products round less about one that lies among the points.
    if (search.metric != Metric::kDot)
      for_each_team(place_, search.width, FindCentre<T>{points_.rows, centre_.get()}, FindCentre<T>::kSamples);
    const double longest = measure_from_centre(points_);
    if (alone_) queries_.squares = points_.squares;
    bound_ = bound_for(alone_ ? longest : std::max(longest, measure_from_centre(queries_)));
    make_copy(points_, tolls_.get());
    make_copy(queries_, nullptr);
  }

  void find() const {
    const auto items = place_.scratch<Neighbour>(tiling_.queries * search_.count);
    for (Index first = 0; first < search_.queries; first += tiling_.queries) {
      const QueryLists lists{first, std::min(tiling_.queries, search_.queries - first), search_.count, items.get()};
      for_each(place_, lists.queries * lists.count, EmptyLists{lists.items});
      // Nothing can be ruled out until the heaps are full.
      PointRange range{0, std::min(search_.points, search_.count + 1)};
      rank(lists, range, nullptr);
      while (range.end < search_.points) {
        range.begin = range.end;
        range.end = std::min({2 * range.begin, range.first_screened() + tiling_.points, search_.points});
        screen(lists, range);
        rank(lists, range, ruled_out_.get());
      }
      write(lists);
      place_.wait();
      place_.workers.check_cancelled();
    }
  }

 private:
  static constexpr bool kInHalves = std::is_same_v<Stored, Half>;
  using Real = std::conditional_t<kInHalves, float, T>;

  struct Side {
    ScaledRows<T> rows;
    std::shared_ptr<double> lengths;
    std::shared_ptr<double> squares;  // of the scaled rows' distances from the centre
    std::shared_ptr<Stored> copy;
  };

  template <class Pass>
  [[nodiscard]] RowSurvey survey(const Pass& pass) const {
    place_.zero(survey_.get(), sizeof(RowSurvey));
    for_each_team(place_, pass.from.rows, pass, search_.width);
    return place_.fetch(survey_.get(), 1)[0];
  }

  // For the cosine each row gets length 1, and the squared distance of two is then 2 (1 - cos). Otherwise a power of
  // two makes the longest row as long as its square allows, which leaves most room for short ones.
  [[nodiscard]] Side measured(size_t input) const {
    constexpr int kExponent = sizeof(T) == sizeof(float) ? 56 : 500;
    const Index rows = run_.input(input).shape()[0];
    Side side{{run_.input(input).data<T>(), rows, search_.width}, place_.scratch<double>(rows)};
    const RowSurvey found = survey(MeasureRows<T>{side.rows, side.lengths.get(), survey_.get()});
    if (found.not_finite > 0) {
      refuse(
          "row {} of {}, counting from 0, has NaN or infinite values. For a table with gaps, add --missing drop or "
          "--missing mean.",
          rows - found.not_finite, run_.names[input]);
    }
    if (search_.metric == Metric::kCosine && found.zero > 0) {
      refuse(
          "row {} of {}, counting from 0, is zero, so it has no direction for --metric cosine. Leave it out, or use "
          "--metric l2.",
          rows - found.zero, run_.names[input]);
    }
    if (search_.metric == Metric::kCosine) side.rows.lengths = side.lengths.get();
    const auto longest = same_bits<double>(found.longest);
    side.rows.scale = std::ldexp(1, longest > 0 ? std::min(kExponent - std::ilogb(longest), 1000) : 1000);
    return side;
  }

  // Returns the greatest distance.
  double measure_from_centre(Side& side) const {
    side.squares = place_.scratch<double>(side.rows.rows);
    const RowSurvey found = survey(MeasureCentredRows<T>{side.rows, centre_.get(), side.squares.get(), survey_.get()});
    return std::sqrt(same_bits<double>(found.longest));
  }

  // The slack is a share of |q|^2 + |p|^2, which is at least 2 |q||p|. In any order, a sum of `width` products errs by
  // width * eps / 2 * |q||p| at most, and by a few times that on tensor cores, which truncate. Rounding both rows to
  // float16 adds 2^-10 |q||p|. What is left of the slack covers the rounding of the lengths, tolls and keys.
  // The margin covers underflow, and the rounding of unit vectors.
  [[nodiscard]] KeyBound bound_for(double longest) const {
    constexpr int kHalfExponent = 14;  // of the longest row, so that all values fit into float16
    const auto width = static_cast<double>(search_.width);
    const double zoom =
        kInHalves && longest > 0 ? std::ldexp(1, std::min(kHalfExponent - std::ilogb(longest), 400)) : 1;
    const double slack = kInHalves ? 0x1p-10 + 0x1p-14 + width * 0x1p-22
                                   : (width + 8) * (std::numeric_limits<T>::epsilon() + 2 * 0x1p-52);
    const double underflow = width * (kInHalves ? 0x1p-32 : 8 * std::numeric_limits<T>::min());
    const double margin = underflow + (search_.metric == Metric::kCosine ? 0x1p-48 * zoom * zoom : 0);
    return search_.metric == Metric::kDot ? KeyBound{zoom, -slack, 1, margin} : KeyBound{zoom, 1 - slack, 2, margin};
  }

  void make_copy(Side& side, Real* tolls) const {
    const Index rows = rows_of_copy(side.rows.rows, screening_);
    side.copy = place_.scratch<Stored>(rows * tiling_.pitch);
    for_each_team(place_, rows,
                  CopyRows<T, Stored, Real>{side.rows, centre_.get(), side.squares.get(), bound_, tiling_.pitch,
                                            side.copy.get(), tolls},
                  tiling_.pitch);
  }

  void screen(const QueryLists& lists, const PointRange& range) const {
    const Screen<Stored, Real> screen{.queries = queries_.copy.get() + lists.first * tiling_.pitch,
                                      .points = points_.copy.get() + range.first_screened() * tiling_.pitch,
                                      .query_count = lists.queries,
                                      .point_count = range.screened(),
                                      .pitch = tiling_.pitch,
                                      .bars = bars_.get(),
                                      .tolls = tolls_.get() + range.first_screened(),
                                      .ruled_out = ruled_out_.get()};
    if constexpr (kInHalves) {
      const bool hopper = screening_ == Screening::kTensor && card_limits().capability == 90;
      if (!hopper || !launch_wgmma_screen(screen, run_.stream())) launch_mma_screen(screen, run_.stream());
    } else {
      const Index columns = range.end - range.first_screened();
      const DType dtype = run_.input().dtype();
      multiply(
          {dtype, lists.queries, columns, screen.pitch, 1, {screen.queries}, {screen.points, true}, products_.get()});
      for_each(place_, lists.queries * screen.words_per_query(), ScreenProducts<T>{screen, products_.get(), columns},
               grain_for(kWordPoints));
    }
  }

  void multiply(const Product& product) const {
    if constexpr (kWithCuda) {
      if (place_.card != nullptr) return cuda::gemm(product, *place_.stream);
    }
    multiply_with_openblas(product, place_.workers);
  }

  void rank(const QueryLists& lists, const PointRange& range, const std::uint32_t* ruled_out) const {
    for_each_team(place_, lists.queries,
                  RankCandidates<T, Real>{lists, queries_.rows, points_.rows, queries_.squares.get(), bound_,
                                          search_.metric == Metric::kDot, alone_, bars_.get(), range, ruled_out},
                  range.screened() / kWordPoints + search_.count * search_.width);
  }

  void write(const QueryLists& lists) const {
    const Metric metric = search_.metric;
    for_each(place_, lists.queries,
             WriteNeighbours<T>{lists, run_.output.data<Index>(), run_.further[0].data<T>(), metric == Metric::kL2,
                                metric == Metric::kCosine ? 0.5 : 1 / queries_.rows.scale,
                                metric == Metric::kDot ? -1 / points_.rows.scale : 1},
             grain_for(16 * lists.count));
  }

  const NeighbourSearch& search_;
  Screening screening_;
  SearchTiling tiling_;
  const Run& run_;
  const Workspace& place_;
  bool alone_;
  std::shared_ptr<RowSurvey> survey_;
  std::shared_ptr<double> centre_;
  std::shared_ptr<Real> tolls_;
  std::shared_ptr<Real> bars_;
  std::shared_ptr<T> products_;  // of one round; tensor cores store none
  std::shared_ptr<std::uint32_t> ruled_out_;
  Side points_;
  Side queries_;
  KeyBound bound_{};
};

}  // namespace

void find_neighbours(const NeighbourSearch& search, Screening screening, const Run& run) {
  visit_real(run.input().dtype(), [&]<class T>(T) {
    if constexpr (kWithCuda) {
      if (uses_halves(screening)) return NeighbourFinder<T, Half>(search, screening, run).find();
    }
    NeighbourFinder<T, T>(search, screening, run).find();
  });
}

Index neighbour_scratch(const NeighbourSearch& search, Screening screening, DType dtype) {
  const SearchTiling tiling(search, screening);
  const Index pairs = tiling.queries * tiling.points;
  const Index row_bytes = tiling.pitch * (uses_halves(screening) ? 2 : size_of(dtype)) + 3 * Index{sizeof(double)};
  return (rows_of_copy(search.queries, screening) + rows_of_copy(search.points, screening)) * row_bytes + pairs / 8 +
         (uses_halves(screening) ? 0 : pairs * size_of(dtype)) +
         tiling.queries * search.count * Index{sizeof(Neighbour)};
}

}  // namespace gpukit

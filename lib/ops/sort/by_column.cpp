#include "lib/ops/sort/by_column.hpp"

#include <numeric>

#include "lib/arrays/comparison.hpp"
#include "lib/arrays/records.hpp"
#include "lib/core/derive.hpp"
#include "lib/primitives/sorting/sorting.hpp"
#include "lib/primitives/strided_copy.hpp"

namespace gpukit {
namespace {

class RowOrderProblem final : public Problem {
 public:
  RowOrderProblem(const Spec& table, Index column, bool indices, bool descending)
      : sorting_{table.dtype, 1, table.shape[0], true, descending},
        width_(table.rank() > 1 ? table.shape[1] : 1),
        column_(column),
        indices_(indices),
        row_names_(table.metadata.row_names) {
    inputs = {{table.dtype, table.shape}};
    output = indices ? Spec{DType::kInt64, {table.shape[0]}} : table;
    output->metadata.sample_rate = 0;
    output->metadata.geometry = {};
    keeps_records = true;
    length_varies = row_names_ != nullptr;
  }

  [[nodiscard]] Cost cost(const Variant& /*variant*/) const override {
    return {.bytes = sorting_.bytes_moved() + footprint(),
            .launches = 22,
            .scratch = sorting_.scratch_bytes() * 9 / 8 + 16 * sorting_.length};
  }

  [[nodiscard]] Step prepare(const Variant& /*variant*/, const Workspace& workspace) const override {
    const Index rows = sorting_.length;
    const Index size = size_of(sorting_.dtype);
    return [=, this, sort = make_sorter(sorting_, workspace), keys = workspace.scratch<std::byte>(rows * size),
            spare = workspace.scratch<Index>(indices_ ? 0 : rows)](const Run& run) {
      Index* const order = indices_ ? run.output.data<Index>() : spare.get();
      copy_strided(run.input().data() + column_ * size, keys.get(), size, {{rows, width_, 1}}, run.workspace);
      sort(keys.get(), reinterpret_cast<std::byte*>(order), run.workspace);
      if (!indices_)
        copy_strided(run.input().data(), run.output.data(), width_ * size, {{rows, 1, 1, order}}, run.workspace);
      if (row_names_) run.output.spec.metadata.row_names = rows_picked(row_names_, run.workspace.fetch(order, rows));
    };
  }

  [[nodiscard]] Check check(Inputs originals, const Array& result, const Workers& workers) const override {
    std::vector<Index> order(static_cast<size_t>(sorting_.length));
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](Index row) {
      const long double key = precise_at(*originals[0], row * width_ + column_).real();
      return std::pair(std::isnan(key), std::isnan(key) ? 0 : sorting_.descending ? -key : key);
    });
    const auto error_at = [&](Index i) {
      return copy_error(precise_at(result, i),
                        indices_ ? Precise(static_cast<long double>(order[i]))
                                 : precise_at(*originals[0], order[i / width_] * width_ + i % width_));
    };
    return {worst_error(result.spec.stored(), 4, workers, error_at), 0};
  }

 private:
  Sorting sorting_;
  Index width_;
  Index column_;
  bool indices_;
  std::shared_ptr<const RowNames> row_names_;
};

}  // namespace

std::unique_ptr<Problem> sort_by_column(const Request& request, const std::string& column, bool indices,
                                        bool descending) {
  Spec table = request.inputs[0];
  table.nonzeros.reset();
  if (table.rank() < 1 || table.rank() > 2) refuse("{}, but --by takes a table.", request.describe_input(0));
  const Index width = table.rank() > 1 ? table.shape[1] : 1;
  const std::vector<std::string> names = column_names(table);
  if (std::ranges::count(names, column) > 1)
    refuse("several columns of {} are called {}. Give --by a position.", request.names[0], excerpt(column));
  const auto named = std::ranges::find(names, column);
  const Index position = named != names.end() ? named - names.begin() + 1 : to_index(column).value_or(0);
  if (position < 1 || position > width)
    refuse("--by names '{}', but {} has {} of numbers.{}", excerpt(column), request.names[0], counted(width, "column"),
           names.empty() ? "" : " They are " + excerpt(join(names, ", ")) + ".");
  return std::make_unique<RowOrderProblem>(table, position - 1, indices, descending);
}

}  // namespace gpukit

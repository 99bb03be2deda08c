// The CSV file of a batch: a row for each input, in their order, whatever order they finish in.
#pragma once

#include <map>

#include "cmd/batch/outcome.hpp"
#include "lib/system/job.hpp"

namespace gpukit::batch {

class Table {
 public:
  // Says whether an earlier table's row for this input stays, if this run has none for it.
  using KeepsRow = std::function<bool(const std::string& cell)>;

  // Fails at once if the path cannot be written. With `keeps`, the table already there is added to, not replaced.
  Table(std::string path, Job& job, KeepsRow keeps);

  void add(const Outcome& outcome);

  // Returns how many skipped inputs are without figures.
  Index commit();

  // How an input is spelled in the first column.
  static std::string cell_for(const std::string& input);

  static constexpr std::string_view kStart = "input,status,";

 private:
  using Row = std::vector<std::pair<std::string, std::string>>;  // columns' names, and cells

  [[nodiscard]] std::vector<Row> earlier_rows() const;
  void write(const std::vector<Row>& rows) const;

  std::string path_;
  Job& job_;
  KeepsRow keeps_;
  std::map<Index, Row> rows_;
};

}  // namespace gpukit::batch

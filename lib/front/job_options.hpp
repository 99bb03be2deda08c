// The options that belong to a whole job, on the command line and in the library alike.
#pragma once

#include "lib/engine/graph.hpp"
#include "lib/engine/operand.hpp"
#include "lib/engine/settings.hpp"
#include "lib/front/file_uses.hpp"
#include "lib/io/sinks.hpp"
#include "lib/io/sources.hpp"

namespace gpukit {

// What a chain wants an input for.
struct InputUse {
  std::string option;  // what an option such as --kernel takes, if one names the file
  std::function<double(const Shape& picture)> least_scale;  // as in Directions
};

// Empty unless one stage alone reads the file, and can do with less of it. There are directions for each stage.
std::function<double(const Shape&)> least_scale_of(ValueId file, const Graph& graph,
                                                   std::span<const Directions> directions);

const Declaration& find_declaration(const Catalogue& catalogue, const std::string& name);
void declare_dtype(Options& options, Stage& stage);

struct JobOptions {
  explicit JobOptions(const Job& job);

  void declare(Options& options);
  void declare_input(Options& options);
  void declare_output(Options& options);

  // Works out what follows from the options and the stages together. Call it once all are known.
  void settle(const Graph& graph);

  // Adds the file to `read`. The options for inputs do not apply to a file that an option such as --kernel names.
  [[nodiscard]] std::shared_ptr<Operand> open(const std::string& path, const InputUse& use, Job& job,
                                              const Workspace& host, std::vector<FileRead>& read) const;

  Settings settings;
  io::InputSettings input_settings;
  io::OutputSettings output_settings;
  bool backend_given = false;
};

}  // namespace gpukit

#pragma once

#include "lib/engine/graph.hpp"
#include "lib/ops/catalogue.hpp"

namespace gpukit {

using OptionValues = std::vector<std::pair<std::string, std::string>>;

// A stage with its options set, as the command line would make it.
inline Stage staged(std::string_view name, const OptionValues& values = {},
                    const std::vector<std::string>& words = {}) {
  static const Catalogue kCatalogue = make_catalogue();
  Stage stage{&*std::ranges::find(kCatalogue, name, &Declaration::name)};
  stage.operation = stage.declaration->make();
  Options options;
  stage.operation->declare(options);
  for (const auto& [option, value] : values) std::ranges::find(options.list(), option, &Option::name)->set(value);
  stage.operation->bind(words, {});
  stage.operation->resolve({});
  return stage;
}

}  // namespace gpukit

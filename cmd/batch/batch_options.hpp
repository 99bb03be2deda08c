// The words of a batch, and what they must agree on.
#pragma once

#include "cmd/batch/naming.hpp"
#include "cmd/chain.hpp"

namespace gpukit::batch {

struct BatchOptions {
  BatchOptions(Session& session, const Words& words);

  // `inputs` are those that the chain's templates are filled in with.
  [[nodiscard]] OtherFiles other_files(const std::vector<Listed>& inputs, const Job& job) const;

  CommonOptions common;
  ListingOptions listing;
  Shard shard;
  std::string devices;
  std::string log;
  std::string table;
  std::string gather;
  bool skip_existing = false;
  Chain chain;

 private:
  Usage usage(const Job& job);
  void require_agreement(const Words& command, const Job& job) const;
};

}  // namespace gpukit::batch

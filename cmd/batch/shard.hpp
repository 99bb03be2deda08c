#pragma once

#include "cmd/session.hpp"

namespace gpukit::batch {

// Shard i of n takes the inputs whose index leaves i when divided by n.
struct Shard {
  Index index = 0;
  Index count = 1;
  std::optional<Index> local_rank;  // among the processes on this node, if a launcher tells
  bool automatic = false;

  // The name of this shard's log or table.
  [[nodiscard]] std::string own_file(std::string path) const;
};

// "I/N", or "auto" for what Slurm or an MPI launcher has put in the job's environment.
Shard parse_shard(const std::string& text, const Job& job);

}  // namespace gpukit::batch

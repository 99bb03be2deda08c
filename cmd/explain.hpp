// --explain and --emit: what a chain would do, from its files' headers alone.
#pragma once

#include "cmd/chain.hpp"

namespace gpukit {

void explain(Session& session, const Chain& chain, const CommonOptions& common, const Operands& files);
void emit_code(Session& session, const Chain& chain, const CommonOptions& common, const Operands& files);

}  // namespace gpukit

#include "lib/engine/stage_errors.hpp"

namespace gpukit {
namespace {

// Its message has a title already.
class StageError : public Error {
 public:
  using Error::Error;
};

}  // namespace

std::string stage_title(size_t index, std::string_view command) {
  return fmt::format("stage {} ({})", index + 1, command);
}

void rethrow_from_stage(size_t index, std::string_view command) {
  try {
    throw;
  } catch (const StageError&) {
    throw;
  } catch (const Error& error) {
    const ErrorKind kind = error.kind();
    if (kind == ErrorKind::kFile || kind == ErrorKind::kInterrupted || kind == ErrorKind::kNoGpu) throw;
    throw StageError(kind, fmt::format("{}: {}", stage_title(index, command), error.what()),
                     std::string(error.quotation()));
  }
}

}  // namespace gpukit

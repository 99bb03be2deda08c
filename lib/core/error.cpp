#include "lib/core/error.hpp"

#include <cerrno>
#include <system_error>

namespace gpukit {

Error current_error() {
  const char* const no_memory =
      "there is not enough host memory for this job. Use a smaller input or a larger machine.";
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {ErrorKind::kMemory, no_memory};
  } catch (const std::length_error&) {
    return {ErrorKind::kMemory, no_memory};
  } catch (const std::exception& error) {
    return {ErrorKind::kFile, error.what()};
  }
}

std::string system_message() { return std::generic_category().message(errno); }

}  // namespace gpukit

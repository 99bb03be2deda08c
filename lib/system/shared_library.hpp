// A library that is opened on first use, because linking it would slow every start.
#pragma once

#include <functional>
#include <string>
#include <vector>

// The function of that name, typed by the vendor's header. The name is expanded before it is quoted, because headers
// redirect names: cublasSgemm means cublasSgemm_v2, and the plain symbol has another signature.
#define GPUKIT_QUOTE(name) #name
#define GPUKIT_FUNCTION(library, name) reinterpret_cast<decltype(&(name))>((library).find(GPUKIT_QUOTE(name)))

namespace gpukit {

// The real path of the library that has this address; empty if none has.
std::string file_holding(const void* address);

// Some libraries take their settings only from the environment, as they are opened. This shows `open` these entries, as
// NAME=VALUE, ahead of the process's own, and leaves that as it was.
void with_environment(const std::vector<std::string>& entries, const std::function<void()>& open);

// Stays open until the process ends.
class SharedLibrary {
 public:
  // Looks on the loader's path, then in `folders`. `remedy` ends the message if the library is missing.
  SharedLibrary(const std::string& soname, const std::vector<std::string>& folders, const std::string& remedy);

  [[nodiscard]] void* find(const char* symbol) const;

  [[nodiscard]] std::string path() const;

 private:
  std::string soname_;
  void* handle_;
};

}  // namespace gpukit

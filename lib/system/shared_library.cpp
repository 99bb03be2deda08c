#include "lib/system/shared_library.hpp"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <filesystem>
#include <list>
#include <memory>
#include <mutex>

#include "lib/core/error.hpp"

namespace gpukit {

SharedLibrary::SharedLibrary(const std::string& soname, const std::vector<std::string>& folders,
                             const std::string& remedy)
    : soname_(soname), handle_(dlopen(soname.c_str(), RTLD_LAZY | RTLD_LOCAL)) {
  if (handle_ != nullptr) return;
  const std::string cause = dlerror();
  for (const std::string& folder : folders) {
    handle_ = dlopen(fmt::format("{}/{}", folder, soname).c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (handle_ != nullptr) return;
  }
  throw Declined(fmt::format("{} could not be opened ({}). {}", soname, cause, remedy), ErrorKind::kDevice);
}

void* SharedLibrary::find(const char* symbol) const {
  void* const address = dlsym(handle_, symbol);
  if (address == nullptr) fail(ErrorKind::kDevice, "{} has no function {}. Install a newer one.", soname_, symbol);
  return address;
}

std::string SharedLibrary::path() const {
  link_map* map = nullptr;
  return dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 ? file_holding(map->l_ld) : soname_;
}

// The list is swapped as a whole and never freed, so other threads can go on reading either. One that replaces or
// removes an entry meanwhile does so in the copy, which is why that is copied back. One that adds an entry makes a list
// of its own.
void with_environment(const std::vector<std::string>& entries, const std::function<void()>& open) {
  static std::mutex mutex;
  static auto& lists = *new std::list<std::pair<std::vector<std::string>, std::vector<char*>>>;
  const std::scoped_lock lock(mutex);
  auto& [texts, list] = lists.emplace_back(entries, std::vector<char*>());
  for (std::string& text : texts) list.push_back(text.data());
  char** const own = environ;
  for (char** entry = own; entry != nullptr && *entry != nullptr; ++entry) list.push_back(*entry);
  list.push_back(nullptr);
  environ = list.data();
  const auto restore = [&](void* /*list*/) {
    if (environ != list.data()) return;
    if (own != nullptr) std::copy(list.begin() + std::ssize(texts), list.end(), own);
    environ = own;
  };
  const std::unique_ptr<void, decltype(restore)> restoring(&list, restore);
  open();
}

std::string file_holding(const void* address) {
  Dl_info where{};
  std::error_code gone;
  return dladdr(address, &where) != 0 ? std::filesystem::canonical(where.dli_fname, gone) : "";
}

}  // namespace gpukit

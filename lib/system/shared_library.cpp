#include "lib/system/shared_library.hpp"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>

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

std::string file_holding(const void* address) {
  Dl_info where{};
  std::error_code gone;
  return dladdr(address, &where) != 0 ? std::filesystem::canonical(where.dli_fname, gone) : "";
}

}  // namespace gpukit

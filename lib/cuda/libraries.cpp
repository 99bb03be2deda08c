#include <cublas_v2.h>
#include <cufft.h>
#include <cusolverDn.h>
#include <cusparse.h>
#include <nvrtc.h>

#include <cstdlib>
#include <filesystem>

#include "lib/core/config.hpp"
#include "lib/core/error.hpp"
#include "lib/core/text.hpp"
#include "lib/cuda/platform.hpp"
#include "lib/cuda/stream.hpp"

namespace gpukit::cuda {

namespace {

std::mutex wheels_mutex;
std::vector<std::string> named_wheels;

// NVIDIA's wheels for CUDA 13 share one folder, and earlier ones have one each. gpukit's own wheel lies beside theirs.
std::vector<std::string> folders_in_wheels(std::string_view stem) {
  const std::scoped_lock lock(wheels_mutex);
  std::vector<std::string> wheels = named_wheels;
  if (const std::filesystem::path own = file_holding(&named_wheels);
      own.parent_path().parent_path().filename() == "gpukit")
    wheels.push_back(own.parent_path().parent_path().parent_path() / "nvidia");
  const std::string package = stem == "cublasLt" ? "cublas" : stem == "nvrtc" ? "cuda_nvrtc" : lower_case(stem);
  std::vector<std::string> folders;
  for (const std::string& wheel : wheels)
    folders.insert(folders.end(), {fmt::format("{}/cu{}/lib", wheel, CUDART_VERSION / 1000),
                                   fmt::format("{}/{}/lib", wheel, package)});
  return folders;
}

}  // namespace

void add_wheels_folder(const std::string& folder) {
  const std::scoped_lock lock(wheels_mutex);
  named_wheels.push_back(folder);
}

// Wheels come first, since PyTorch and CuPy in the same process take theirs from there.
SharedLibrary open_by_name(std::string_view stem, int major) {
  std::vector<std::string> folders = folders_in_wheels(stem);
  folders.emplace_back(kToolkitLibraries);
  if (const char* const home = std::getenv("CUDA_HOME"))  // conda's toolkits and NVIDIA's wheels have lib
    folders.insert(folders.end(), {std::string(home) + "/lib64", std::string(home) + "/lib"});
  // These folders come before the loader's path, since two toolkits' libraries may have one name, as cuSPARSE's do.
  const std::string soname = fmt::format("lib{}.so.{}", stem, major);
  for (const std::string& folder : folders) {
    if (std::error_code ignored; std::filesystem::exists(fmt::format("{}/{}", folder, soname), ignored))
      return {fmt::format("{}/{}", folder, soname), {}, "Mend that toolkit, or use another --backend."};
  }
  return {
      soname, {"/usr/local/cuda/lib64"}, "Install it or add its folder to LD_LIBRARY_PATH, or use another --backend."};
}

namespace {

// NVRTC opens its library of built-ins by its bare name, which the loader knows only on its path or once it is loaded.
SharedLibrary open_compiler() {
  const SharedLibrary compiler = open_by_name("nvrtc", CUDART_VERSION / 1000);
  int major = 0;
  int minor = 0;
  GPUKIT_FUNCTION(compiler, nvrtcVersion)(&major, &minor);
  std::ignore = SharedLibrary(fmt::format("libnvrtc-builtins.so.{}.{}", major, minor),
                              {std::filesystem::path(compiler.path()).parent_path()}, "Install all of NVRTC.");
  return compiler;
}

// Left to the loader, an older nvJitLink on its path might serve, and lack a function.
SharedLibrary open_with_linker(std::string_view stem, int major) {
  try {
    open_by_name("nvJitLink", CUDART_VERSION / 1000);
  } catch (const Declined&) {  // NOLINT(bugprone-empty-catch): a library that needs it then says so itself
  }
  return open_by_name(stem, major);
}

// It needs these two, which the loader may not find by itself.
SharedLibrary open_cudss() {
  open_library(Library::kCublas);
  open_library(Library::kNvrtc);
  std::optional<SharedLibrary> library;
  // One factorisation would not repay the compiling of its kernels.
  with_environment({"CUDSS_JIT_DISABLE=1"}, [&] { library = open_by_name("cudss", 1); });
  return *library;
}

}  // namespace

const SharedLibrary& open_library(Library library) {
  if (library == Library::kCublas) {
    static const SharedLibrary kBlas = open_by_name("cublas", CUBLAS_VER_MAJOR);
    return kBlas;
  }
  if (library == Library::kCublasLt) {
    static const SharedLibrary kBlasLt = open_by_name("cublasLt", CUBLAS_VER_MAJOR);
    return kBlasLt;
  }
  if (library == Library::kCusolver) {
    static const SharedLibrary kSolver = open_with_linker("cusolver", CUSOLVER_VER_MAJOR);
    return kSolver;
  }
  if (library == Library::kCufft) {
    static const SharedLibrary kFft = open_with_linker("cufft", CUFFT_VER_MAJOR);
    return kFft;
  }
  if (library == Library::kNvrtc) {
    static const SharedLibrary kNvrtc = open_compiler();
    return kNvrtc;
  }
  if (library == Library::kCudss) {
    static const SharedLibrary kCudss = open_cudss();
    return kCudss;
  }
  static const SharedLibrary kSparse = open_with_linker("cusparse", CUSPARSE_VER_MAJOR);
  return kSparse;
}

Records find_libraries() {
  Records found;
  const auto look = [&](const char* name, const std::function<std::string()>& open) {
    Fact path;
    try {
      path = open();
    } catch (const Declined&) {
      path = {};
    }
    found.list.push_back({{"name", name}, {"path", path}});
  };
  for (const auto& [name, library] : {std::pair{"cuBLAS", Library::kCublas},
                                      {"cuBLASLt", Library::kCublasLt},
                                      {"cuFFT", Library::kCufft},
                                      {"cuSPARSE", Library::kCusparse},
                                      {"cuSOLVER", Library::kCusolver},
                                      {"cuDSS", Library::kCudss},
                                      {"NVRTC", Library::kNvrtc}})
    look(name, [which = library] { return open_library(which).path(); });
  look("NVML", [] { return SharedLibrary("libnvidia-ml.so.1", {}, "").path(); });
  return found;
}

}  // namespace gpukit::cuda

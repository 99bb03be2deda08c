#include "lib/ops/kernel/source.hpp"

#include <cxxabi.h>

#include <algorithm>

#include "lib/core/config.hpp"
#include "lib/ops/kernel/headers.hpp"

namespace gpukit::kernel {
namespace {

// This follows the user's text. The compiler then spells out each parameter in the symbol of gpukit_signature, even for
// an extern "C" kernel. Its names are long, so that no macro of the user's meets them.
constexpr std::string_view kProbe = R"(
#line 1 "gpukit"
template <class GpukitT, unsigned long, unsigned long> struct gpukit_parameter {};
template <class GpukitT> __device__ constexpr unsigned long gpukit_size() {
  if constexpr (requires { sizeof(GpukitT); }) return sizeof(GpukitT); else return 0;
}
template <class GpukitT> struct gpukit_describe { using gpukit_type = gpukit_parameter<GpukitT, sizeof(GpukitT), 0>; };
template <class GpukitT> struct gpukit_describe<GpukitT*> { using gpukit_type = gpukit_parameter<GpukitT*, 8, gpukit_size<GpukitT>()>; };
template <class GpukitT> requires(__is_enum(GpukitT)) struct gpukit_describe<GpukitT> : gpukit_describe<__underlying_type(GpukitT)> {};
template <class...> struct gpukit_list {};
template <class... GpukitT> __device__ gpukit_list<typename gpukit_describe<GpukitT>::gpukit_type...> gpukit_parameters(void (*)(GpukitT...));
template <class> __global__ void gpukit_signature() {}
)";

// The file's other kernels are in its PTX too, and so are the functions that were not inlined, which any may call.
size_t grid_rank_in(std::string_view ptx, const std::string& symbol) {
  size_t rank = 1;
  bool others = false;
  for (const std::string_view line : split(ptx, "\n")) {
    if (line.find(".entry ") != std::string_view::npos)
      others = line.find(" " + symbol + "(") == std::string_view::npos;
    if (line.find(".func ") != std::string_view::npos) others = false;
    if (others) continue;
    if (line.find("%ctaid.z") != std::string_view::npos) return 3;
    if (line.find("%ctaid.y") != std::string_view::npos) rank = 2;
  }
  return rank;
}

std::vector<Parameter> parameters_in(const std::string& symbol) {
  const std::unique_ptr<char, decltype(&std::free)> plain(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  if (!plain) refuse("the types of the kernel's parameters are too involved to read.");
  constexpr std::string_view kMark = "gpukit_parameter<";
  std::vector<Parameter> parameters;
  std::string_view rest = plain.get();
  for (size_t at = 0; (at = rest.find(kMark)) != std::string_view::npos;) {
    rest.remove_prefix(at + kMark.size());
    std::string_view item = rest.substr(0, rest.find(kMark));
    item = item.substr(0, item.rfind("ul>"));
    const size_t second = item.rfind(", ");
    const size_t first = item.rfind(", ", second - 1);
    parameters.push_back({std::string(item.substr(0, first)),
                          parse_index(item.substr(first + 2, second - first - 4), 0),
                          parse_index(item.substr(second + 2), 0)});
  }
  return parameters;
}

}  // namespace

Source::Source(std::string path, std::string text, std::string name, std::vector<std::string> options,
               bool only_checked)
    : path_(std::move(path)), text_(std::move(text)), name_(std::move(name)), options_(std::move(options)) {
  const std::vector<std::string> names = kernel_names();
  if (name_.empty() && names.empty()) refuse("{} has no __global__ function.", path_);
  if (name_.empty() && names.size() == 1) name_ = names[0];
  if (name_.empty() && !only_checked)
    refuse("say which kernel to run, as in {}:NAME. It has {}.", path_, join(names, ", "));
  if (!std::ranges::all_of(name_, [](char c) {
        return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
               std::string_view("_:<>,.* -").find(c) != std::string_view::npos;
      }))
    refuse("'{}' is not a kernel's name, such as add or add<float,16>.", name_);
  for (const std::string& folder : header_folders()) {
    options_.insert(options_.end(), {fmt::format("-I{}", folder), fmt::format("-I{}/cccl", folder)});
  }
  options_.insert(options_.end(), {"-default-device", "-lineinfo", "--pre-include=math.h"});
}

// By the look of the text, which is enough for a default and for advice.
std::vector<std::string> Source::kernel_names() const {
  std::vector<std::string> names;
  for (size_t at = 0; at < text_.size(); ++at) {
    const std::string_view rest = std::string_view(text_).substr(at);
    if (rest.starts_with("//") || rest.starts_with("/*"))
      at += std::min(rest.find(rest[1] == '/' ? "\n" : "*/", 2), rest.size());
    if (!rest.starts_with("__global__")) continue;
    for (size_t bracket = at; (bracket = text_.find('(', bracket + 1)) != std::string::npos;) {
      const std::string_view before = trim(std::string_view(text_).substr(at, bracket - at));
      const std::string_view word = before.substr(before.find_last_of(" \t\n)") + 1);
      if (word.starts_with("__")) continue;
      if (std::ranges::count(names, word) == 0) names.emplace_back(word);
      break;
    }
  }
  return names;
}

void Source::refuse_with(const std::string& log) const {
  const bool in_file = log.find("error") < log.rfind('\n', log.find("__nv_name_map")) + 1;
  if (in_file || log.find("__nv_name_map") == std::string::npos) {
    const bool for_host = log.find("open source file") != std::string::npos || text_.find("<<<") != std::string::npos ||
                          text_.find(" main(") != std::string::npos;
    throw Error(ErrorKind::kUsage,
                fmt::format("{} does not compile.{}", path_,
                            for_host ? " It must be device code alone, without main() or the C++ library; cuda/std has "
                                       "part of that. -I finds your own headers."
                                     : ""),
                std::string(trim(log)));
  }
  const std::string whole_stem = name_.substr(0, name_.find('<'));
  const std::string stem = whole_stem.substr(whole_stem.rfind(':') + 1);
  const std::vector<std::string> names = kernel_names();
  if (std::ranges::count(names, stem) == 0)
    refuse("{} has no kernel {}. It has {}.", path_, name_,
           names.empty() ? "no __global__ function" : join(names, ", "));
  throw Error(ErrorKind::kUsage,
              fmt::format("{} does not name one kernel of {}. It needs its namespace, if it has one, and a template "
                          "needs its arguments, as in '{}:{}<float>'.",
                          name_, path_, path_, whole_stem),
              std::string(trim(log)));
}

const Built& Source::build(const Defines& defines, int architecture) {
  const std::scoped_lock lock(mutex_);
  if (const auto known = built_.find({defines, architecture}); known != built_.end()) return known->second;
  if constexpr (kWithCuda) {
    cuda::Compilation compilation{
        {path_, text_ + std::string(kProbe)},
        options_,
        stand_in_headers(),
        {fmt::format("&{}", name_), fmt::format("gpukit_signature<decltype(gpukit_parameters(&{}))>", name_)}};
    if (name_.empty()) compilation.expressions.clear();
    for (const auto& [name, value] : defines) compilation.options.push_back(fmt::format("-D{}={}", name, value));
    const cuda::Compiled compiled = cuda::compile(compilation, architecture);
    if (!compiled.succeeded) refuse_with(compiled.log);
    if (name_.empty()) return built_[{defines, architecture}];
    return built_[{defines, architecture}] = {compiled.image,
                                              compiled.symbols[0],
                                              std::string(trim(compiled.log)),
                                              compiled.ptx.find("vprintf") != std::string::npos,
                                              grid_rank_in(compiled.ptx, compiled.symbols[0]),
                                              parameters_in(compiled.symbols[1])};
  }
  fail(ErrorKind::kNoGpu, "no usable GPU: this gpukit was built without CUDA, so it cannot compile {}.", path_);
}

}  // namespace gpukit::kernel

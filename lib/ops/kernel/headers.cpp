#include "lib/ops/kernel/headers.hpp"

#include <fmt/format.h>

#include <cstdlib>

#include "lib/core/config.hpp"
#include "lib/core/text.hpp"

namespace gpukit::kernel {
namespace {

// The types are those that cuda/std gives these names, so that both may be included.
constexpr std::string_view kIntegers = R"(
typedef signed char int8_t; typedef short int16_t; typedef int int32_t; typedef long long int64_t; typedef long long intptr_t;
typedef unsigned char uint8_t; typedef unsigned short uint16_t; typedef unsigned uint32_t; typedef unsigned long long uint64_t;
typedef unsigned long long uintptr_t;
namespace std { using ::int8_t, ::int16_t, ::int32_t, ::int64_t, ::uint8_t, ::uint16_t, ::uint32_t, ::uint64_t, ::size_t; }
)";
constexpr std::string_view kIntegerLimits =
    "INT8_MAX=127 INT16_MAX=32767 INT32_MAX=0x7fffffff INT64_MAX=0x7fffffffffffffffLL INT8_MIN=(-128) "
    "INT16_MIN=(-32768) INT32_MIN=(-INT32_MAX-1) INT64_MIN=(-INT64_MAX-1) UINT8_MAX=255 UINT16_MAX=65535 "
    "UINT32_MAX=0xffffffffU UINT64_MAX=(~0ULL) SIZE_MAX=(~0UL)";
constexpr std::string_view kLimits =
    "CHAR_BIT=8 UCHAR_MAX=255 SHRT_MAX=32767 SHRT_MIN=(-32768) USHRT_MAX=65535 INT_MAX=0x7fffffff INT_MIN=(-INT_MAX-1) "
    "UINT_MAX=0xffffffffU LONG_MAX=0x7fffffffffffffffL LONG_MIN=(-LONG_MAX-1) ULONG_MAX=(~0UL) "
    "LLONG_MAX=0x7fffffffffffffffLL LLONG_MIN=(-LLONG_MAX-1) ULLONG_MAX=(~0ULL)";
constexpr std::string_view kFloatLimits =
    "FLT_MAX=0x1.fffffep127F FLT_MIN=0x1p-126F FLT_EPSILON=0x1p-23F DBL_MAX=0x1.fffffffffffffp1023 DBL_MIN=0x1p-1022 "
    "DBL_EPSILON=0x1p-52";
constexpr std::string_view kConstants =
    "M_E=2.718281828459045 M_LOG2E=1.4426950408889634 M_LOG10E=0.4342944819032518 M_LN2=0.6931471805599453 "
    "M_LN10=2.302585092994046 M_PI=3.141592653589793 M_PI_2=(M_PI/2) M_PI_4=(M_PI/4) M_1_PI=0.3183098861837907 "
    "M_2_PI=0.6366197723675814 M_2_SQRTPI=1.1283791670955126 M_SQRT2=1.4142135623730951 M_SQRT1_2=(M_SQRT2/2) "
    "INFINITY=__builtin_bit_cast(float,0x7f800000) NAN=__builtin_bit_cast(float,0x7fffffff) HUGE_VALF=INFINITY "
    "HUGE_VAL=double(INFINITY)";
constexpr std::string_view kFunctions = R"(
namespace std { using ::abs, ::fabs, ::sqrt, ::exp, ::log, ::pow, ::sin, ::cos, ::tan, ::tanh, ::atan2, ::floor, ::ceil, ::fma, ::fmin, ::fmax, ::isnan; }
)";

// Of NAME=VALUE words. What is defined already stays.
std::string defined(std::string_view words, std::string_view pattern) {
  std::string text;
  for (const std::string_view word : split(words, " ")) {
    const auto parts = split(word, "=");
    text += fmt::format("#ifndef {}\n{}\n#endif\n", parts[0], fmt::format(fmt::runtime(pattern), parts[0], parts[1]));
  }
  return text;
}

// The compiler warns of a macro that is defined twice, as cuda/std would do with these.
std::string constants(std::string_view words) { return defined(words, "constexpr auto {} = {};"); }
std::string macros(std::string_view words, std::string_view header) {
  return fmt::format("#if __has_include(<cuda/std/{0}>)\n#include <cuda/std/{0}>\n#endif\n{1}", header,
                     defined(words, "#define {} {}"));
}

}  // namespace

std::vector<cuda::SourceFile> stand_in_headers() {
  std::vector<cuda::SourceFile> headers;
  const auto add = [&](std::string_view stem, std::string_view text) {
    headers.push_back({fmt::format("{}.h", stem), fmt::format("#pragma once\n{}\n", text)});
    headers.push_back({fmt::format("c{}", stem), fmt::format("#include <{}.h>\n", stem)});
  };
  add("stdint", macros(kIntegerLimits, "cstdint").append(kIntegers));
  add("limits", macros(kLimits, "climits"));
  add("float", constants(kFloatLimits));
  add("math", constants(kConstants).append(kFunctions));
  add("stdio", "namespace std { using ::printf; }");
  for (const char* const stem : {"stdlib", "stddef", "string", "assert"})
    add(stem, "namespace std { using ::size_t; }");
  for (const char* const name : {"cuda.h", "cuda_runtime.h", "device_launch_parameters.h"})
    headers.push_back({name, "\n"});
  return headers;
}

std::vector<std::string> header_folders() {
  const char* const home = std::getenv("CUDA_HOME");
  std::vector<std::string> folders{home != nullptr ? fmt::format("{}/include", home) : ""};
  for (const std::string_view folder : split(kToolkitHeaders, ";")) folders.emplace_back(folder);
  folders.emplace_back("/usr/local/cuda/include");
  std::erase(folders, "");
  return folders;
}

}  // namespace gpukit::kernel

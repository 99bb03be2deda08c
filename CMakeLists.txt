cmake_minimum_required(VERSION 3.22)
project(gpukit VERSION 0.1.0 LANGUAGES C CXX)

set(GPUKIT_CUDA AUTO CACHE STRING "Build the GPU back ends: ON, OFF, or AUTO to do so if nvcc is found")
set(GPUKIT_SANITIZE "" CACHE STRING "Sanitizers for host code, such as address,undefined")
option(GPUKIT_WERROR "Treat warnings as errors" OFF)
option(GPUKIT_TESTS "Build the unit tests and the test rig" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

find_program(CCACHE ccache)
if(CCACHE)
  # Paths relative to the checkout let one cache serve every clone.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${CCACHE})
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
endif()

include(tools/cuda.cmake)
configure_file(lib/core/config.hpp.in generated/lib/core/config.hpp)

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(FastFloat REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(ZLIB REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(STB REQUIRED IMPORTED_TARGET stb)
pkg_check_modules(EXIF REQUIRED IMPORTED_TARGET libexif)
pkg_check_modules(OPENBLAS REQUIRED openblas)  # for its header; the library is opened on first use

include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/generated)
# Structs here leave members to their defaults by design, and vector arguments never cross a library's boundary.
set(host_flags -Wall -Wextra -Wno-missing-field-initializers -Wno-psabi -fno-math-errno -fno-trapping-math)
if(GPUKIT_WERROR)
  list(APPEND host_flags -Werror)
  add_compile_options($<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings>)
endif()
if(GPUKIT_SANITIZE)
  list(APPEND host_flags -O1 -g1 -fsanitize=${GPUKIT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  # The tests start thousands of processes, which these options spare most of their relocations.
  add_link_options(-fsanitize=${GPUKIT_SANITIZE} -no-pie -static-libasan -static-libubsan)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${host_flags}>")

# One target a layer, holding every source file that matches.
function(add_layer name)
  cmake_parse_arguments(layer "" "" "SOURCES;USES" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layer_SOURCES})
  list(FILTER sources EXCLUDE REGEX "/cmd/main.cpp$")
  if(WITH_CUDA)
    list(FILTER sources EXCLUDE REGEX "/absent.cpp$")
  else()
    list(FILTER sources EXCLUDE REGEX "/gpu.cpp$")
  endif()
  add_library(gpukit_${name} STATIC ${sources})
  target_link_libraries(gpukit_${name} PUBLIC ${layer_USES})
endfunction()

add_layer(core SOURCES lib/core/*.cpp USES fmt::fmt FastFloat::fast_float Threads::Threads ${CMAKE_DL_LIBS})
if(WITH_CUDA)
  add_layer(kernels SOURCES kernels/*.cu USES CUDA::cudart_static)
  add_layer(cuda SOURCES lib/cuda/*.cpp USES gpukit_core gpukit_kernels)
else()
  add_layer(cuda SOURCES lib/cuda/absent.cpp USES gpukit_core)
endif()
add_layer(io SOURCES lib/io/*.cpp USES gpukit_core JPEG::JPEG PNG::PNG ZLIB::ZLIB PkgConfig::STB PkgConfig::EXIF)
add_layer(ops SOURCES lib/ops/*.cpp USES gpukit_cuda)
add_layer(inspect SOURCES lib/inspect/*.cpp USES gpukit_cuda)
add_layer(engine SOURCES lib/engine/*.cpp USES gpukit_core)
add_layer(cmd SOURCES cmd/*.cpp
          USES gpukit_engine gpukit_ops gpukit_io gpukit_inspect CLI11::CLI11 spdlog::spdlog nlohmann_json::nlohmann_json)
target_include_directories(gpukit_ops SYSTEM PRIVATE ${OPENBLAS_INCLUDE_DIRS})
target_compile_options(gpukit_cmd PRIVATE -O1)  # nothing here is hot, and CLI11 and JSON compile slowly

# Mandelbrot counts are chaotic, so all back ends must round alike.
set_source_files_properties(lib/ops/mandelbrot/cpu.cpp lib/ops/mandelbrot/check.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
set_source_files_properties(kernels/mandelbrot/mandelbrot.cu PROPERTIES COMPILE_OPTIONS --fmad=false)

# A bundle carries its shared libraries beside the binary. An RPATH, unlike a RUNPATH, also serves their dependencies.
set(CMAKE_BUILD_RPATH "$ORIGIN/lib")
add_link_options(LINKER:--disable-new-dtags)
add_executable(gpukit cmd/main.cpp)
target_link_libraries(gpukit PRIVATE gpukit_cmd)

if(GPUKIT_TESTS)
  add_subdirectory(test)
endif()

cmake_minimum_required(VERSION 3.22)
project(gpukit VERSION 0.2.0 LANGUAGES C CXX)

set(GPUKIT_CUDA AUTO CACHE STRING "Build the GPU back ends: ON, OFF, or AUTO to do so if nvcc is found")
set(GPUKIT_ARCH "" CACHE STRING "GPU architectures, such as 80;90. Empty means those of this machine's cards")
set(GPUKIT_SANITIZE "" CACHE STRING "Sanitizers for host code, such as address,undefined")
set(GPUKIT_PORTABLE "" CACHE PATH "The conda environment whose libraries the packages carry; see tools/packages.sh")
option(GPUKIT_RELEASE "Build for all GPU architectures, without line numbers" OFF)
option(GPUKIT_WERROR "Treat warnings as errors" OFF)
option(GPUKIT_FUZZ "Build the fuzzer in place of the tests; needs Clang and GPUKIT_SANITIZE" OFF)
option(GPUKIT_UNITY "Compile host files in groups, which halves a first build but slows an edit" ON)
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

if(SKBUILD)  # pip is building the wheel, and has not been through the Makefile
  execute_process(COMMAND ${PROJECT_SOURCE_DIR}/tools/setup.sh build COMMAND_ERROR_IS_FATAL ANY)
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
find_package(GIF REQUIRED)
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
pkg_check_modules(EXIF REQUIRED IMPORTED_TARGET libexif)
pkg_check_modules(GMP REQUIRED IMPORTED_TARGET gmpxx)
find_library(PUGIXML_LIBRARY NAMES libpugixml.a pugixml REQUIRED)
find_path(TOML_INCLUDE_DIR toml++/toml.h REQUIRED)
find_path(STB_INCLUDE_DIR stb/stb_truetype.h REQUIRED)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
find_file(GPUKIT_FONT DejaVuSans.ttf PATHS /usr/share/fonts PATH_SUFFIXES truetype/dejavu dejavu dejavu-sans-fonts TTF REQUIRED)

# These are opened on first use, under the names that they have where gpukit is built. Only their headers are compiled.
pkg_check_modules(OPENBLAS REQUIRED openblas)
if(NOT GPUKIT_PORTABLE)  # conda-forge's HDF5 has no file for pkg-config, and lies with the other libraries
  set(hdf5_module hdf5)
endif()
pkg_check_modules(CODECS REQUIRED libtiff-4>=4.5 libwebp libwebpdemux libwebpmux libzip ${hdf5_module} sndfile lcms2
                  libdeflate libzstd blosc liblzf cfitsio libheif>=1.14)
foreach(stem tiff webp webpdemux webpmux zip hdf5 sndfile lcms2 deflate zstd blosc lzf cfitsio heif openblas dmumps_seq zmumps_seq)
  find_library(${stem}_file ${stem} HINTS ${CODECS_LIBRARY_DIRS} ${OPENBLAS_LIBRARY_DIRS} REQUIRED)
  execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${${stem}_file} OUTPUT_VARIABLE headers COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCH "SONAME +([^\n]+)" found "${headers}")
  set(${stem}_soname ${CMAKE_MATCH_1})
  # The packages carry all but libheif, under the names that tools/packages/bundle.py gives them.
  if(GPUKIT_PORTABLE AND NOT stem STREQUAL heif)
    list(APPEND bundled_sonames ${${stem}_soname})
    string(REGEX REPLACE "^lib(.*)" "libgpukit-\\1" ${stem}_soname ${${stem}_soname})
  endif()
  # Messages name the package that holds it.
  file(REAL_PATH ${${stem}_file} real_file)
  execute_process(COMMAND dpkg-query -S ${real_file} OUTPUT_VARIABLE owner ERROR_QUIET)
  set(${stem}_package lib${stem})
  if(owner MATCHES "^([^:]+):")
    set(${stem}_package ${CMAKE_MATCH_1})
  endif()
endforeach()
configure_file(lib/system/sonames.hpp.in generated/lib/system/sonames.hpp)
configure_file(lib/algebra/sonames.hpp.in generated/lib/algebra/sonames.hpp)

include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/generated)
# Structs here leave members to their defaults by design, and vector arguments never cross a library's boundary.
set(host_flags -Wall -Wextra -Wno-missing-field-initializers -Wno-psabi -fno-math-errno -fno-trapping-math)
if(GPUKIT_UNITY AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  list(APPEND host_flags -Wno-subobject-linkage)  # GCC takes a source file that is included for a header
endif()
if(GPUKIT_WERROR)
  list(APPEND host_flags -Werror)
  add_compile_options($<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings>)
endif()
if(GPUKIT_SANITIZE)
  list(APPEND host_flags -O1 -g1 -fsanitize=${GPUKIT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${GPUKIT_SANITIZE})
  if(GPUKIT_FUZZ)
    list(APPEND host_flags -fsanitize=fuzzer-no-link)
  else()
    # The tests start thousands of processes, which these options spare most of their relocations.
    add_link_options(-no-pie -static-libasan -static-libubsan -static-libtsan)
  endif()
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${host_flags}>")

# An old system's C++ library lacks what gpukit needs, and Python may have loaded it already. So gpukit holds its own
# copy, hidden, and compiles in the libraries with which it shares C++ objects.
if(GPUKIT_PORTABLE)
  add_compile_definitions(FMT_HEADER_ONLY)
  add_link_options(-static-libstdc++ -static-libgcc LINKER:--as-needed,--exclude-libs=libstdc++.a)
  set(header_only _header_only)
endif()

# A library of every source file that matches.
function(add_layer name)
  cmake_parse_arguments(layer "" "" "SOURCES;USES" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layer_SOURCES})
  list(FILTER sources EXCLUDE REGEX "/(cmd/main.cpp|wgmma.cu)$")
  if(WITH_CUDA)
    list(FILTER sources EXCLUDE REGEX "/absent.cpp$")
  else()
    list(FILTER sources EXCLUDE REGEX "/gpu.cpp$")
  endif()
  add_library(gpukit_${name} STATIC ${sources})
  # Each file of lib/cuda wraps one library, under the same few local names.
  if(GPUKIT_UNITY AND NOT name MATCHES "kernels|cuda")
    set_target_properties(gpukit_${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 28)
  endif()
  target_link_libraries(gpukit_${name} PUBLIC ${layer_USES})
endfunction()

add_layer(core SOURCES lib/core/*.cpp lib/system/*.cpp lib/device/*.cpp lib/arrays/*.cpp lib/model/*.cpp
          USES fmt::fmt FastFloat::fast_float Threads::Threads ${CMAKE_DL_LIBS})
if(WITH_CUDA)
  # Hopper's own instructions need a target that no other card can run. It is built whatever the architectures are.
  add_library(gpukit_hopper OBJECT kernels/matmul/split/wgmma.cu kernels/nearest/wgmma.cu)
  set_target_properties(gpukit_hopper PROPERTIES CUDA_ARCHITECTURES OFF)
  target_compile_options(gpukit_hopper PRIVATE -gencode=arch=compute_90a,code=sm_90a)
  add_layer(kernels SOURCES kernels/*.cu USES CUDA::cudart_static)
  target_sources(gpukit_kernels PRIVATE $<TARGET_OBJECTS:gpukit_hopper>)
  target_link_libraries(gpukit_core INTERFACE $<LINK_ONLY:gpukit_kernels>)  # for the copies of shared launches
  add_layer(cuda SOURCES lib/cuda/*.cpp USES gpukit_core gpukit_kernels)
else()
  add_layer(cuda SOURCES lib/cuda/absent.cpp USES gpukit_core)
endif()
add_layer(io SOURCES lib/io/*.cpp USES gpukit_cuda JPEG::JPEG PNG::PNG ZLIB::ZLIB GIF::GIF PkgConfig::EXIF
          nlohmann_json::nlohmann_json ${PUGIXML_LIBRARY})
add_layer(shared SOURCES lib/primitives/*.cpp lib/fourier/*.cpp lib/image/*.cpp USES gpukit_cuda)
add_layer(algebra SOURCES lib/algebra/*.cpp USES gpukit_core)
add_layer(expr SOURCES lib/expr/*.cpp USES gpukit_core)
add_layer(ops SOURCES lib/ops/*.cpp USES gpukit_expr gpukit_shared gpukit_algebra PkgConfig::GMP)
add_layer(inspect SOURCES lib/inspect/*.cpp USES gpukit_cuda)
add_layer(engine SOURCES lib/engine/*.cpp USES gpukit_core)
add_layer(front SOURCES lib/front/*.cpp USES gpukit_engine gpukit_io)
add_layer(cmd SOURCES cmd/*.cpp
          USES gpukit_front gpukit_ops gpukit_inspect CLI11::CLI11 spdlog::spdlog${header_only} nlohmann_json::nlohmann_json)
target_include_directories(gpukit_engine SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})  # NVTX, which is only a header
target_include_directories(gpukit_io SYSTEM PRIVATE ${CODECS_INCLUDE_DIRS} ${STB_INCLUDE_DIR})
target_compile_definitions(gpukit_io PRIVATE ZLIB_CONST)
set_source_files_properties(lib/io/charts/lettering.cpp PROPERTIES COMPILE_DEFINITIONS GPUKIT_FONT="${GPUKIT_FONT}")
target_include_directories(gpukit_algebra SYSTEM PRIVATE ${OPENBLAS_INCLUDE_DIRS})
target_include_directories(gpukit_ops SYSTEM PRIVATE ${TOML_INCLUDE_DIR})
target_link_libraries(gpukit_algebra PRIVATE Eigen3::Eigen)
foreach(routine dgemm_ zgemm_ dtrsm_ ztrsm_)  # see lib/algebra/threaded_blas.hpp
  target_link_options(gpukit_algebra INTERFACE LINKER:--export-dynamic-symbol=${routine})
endforeach()
foreach(layer cmd front)  # nothing here is hot, and CLI11 and JSON compile slowly
  target_compile_options(gpukit_${layer} PRIVATE -O1)
endforeach()

# What libgpukit holds is compiled once, for it and for the program. It exports only C names, so calls stay direct.
foreach(layer core hopper kernels cuda shared algebra expr ops engine io front)
  if(TARGET gpukit_${layer})
    set_target_properties(gpukit_${layer} PROPERTIES POSITION_INDEPENDENT_CODE ON)
    target_compile_options(gpukit_${layer} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fno-semantic-interposition>)
  endif()
endforeach()

# These hold a whole library, whose macros must reach no other file. One with options of its own is left out anyway.
set_source_files_properties(lib/io/pictures/stb_decoder.cpp lib/algebra/small_factors.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# NVRTC compiles these as text, so the program carries them.
foreach(file functions.hpp folds.hpp passes.cuh)
  set(path ${PROJECT_SOURCE_DIR}/kernels/expr/${file})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} text)
  string(REGEX REPLACE "#(include|pragma once)[^\n]*\n" "" text "${text}")
  string(APPEND run_time_sources "${text}\n")
endforeach()
configure_file(lib/expr/prelude.hpp.in generated/lib/expr/prelude.hpp @ONLY)

# The commit is looked up at every build, and only one small file depends on it.
set(commit_header ${PROJECT_BINARY_DIR}/generated/cmd/commit.hpp)
add_custom_target(commit BYPRODUCTS ${commit_header} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
                  COMMAND ${CMAKE_COMMAND} -DHEADER=${commit_header} -P tools/commit.cmake)
add_dependencies(gpukit_cmd commit)

# An expression rounds each product, as NumPy does.
target_compile_options(gpukit_expr PRIVATE -ffp-contract=off)

# GCC 13 fuses the products of some loops and not of others, so a sum would depend on where in a row it falls.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  set_source_files_properties(lib/image/correlation/cpu.cpp PROPERTIES COMPILE_OPTIONS --param=avoid-fma-max-bits=0)
endif()

# Mandelbrot counts are chaotic, so all back ends must round alike.
set_source_files_properties(lib/ops/mandelbrot/cpu.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
set_source_files_properties(kernels/mandelbrot/mandelbrot.cu PROPERTIES COMPILE_OPTIONS --fmad=false)

# A bundle carries its shared libraries beside the binary. An RPATH, unlike a RUNPATH, also serves their dependencies.
# One path serves both the build and the installation: CMake would pad a path that it has to rewrite with empty
# entries, and those make the loader search the current folder.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH "$ORIGIN/lib;$ORIGIN/../lib/gpukit")
add_link_options(LINKER:--disable-new-dtags)
add_executable(gpukit cmd/main.cpp)
target_link_libraries(gpukit PRIVATE gpukit_cmd)

if(NOT GPUKIT_SANITIZE)  # their static runtimes serve only programs
  include(tools/library.cmake)
endif()
include(tools/package.cmake)

if(GPUKIT_FUZZ)
  add_executable(gpukit-fuzz test/fuzz/readers.cpp)
  target_link_libraries(gpukit-fuzz PRIVATE gpukit_io -fsanitize=fuzzer)
  add_executable(gpukit-fuzz-expression test/fuzz/expression.cpp)
  target_link_libraries(gpukit-fuzz-expression PRIVATE gpukit_expr -fsanitize=fuzzer)
  add_executable(gpukit-fuzz-location test/fuzz/location.cpp lib/ops/mandelbrot/location.cpp)
  target_link_libraries(gpukit-fuzz-location PRIVATE gpukit_core PkgConfig::GMP -fsanitize=fuzzer)
elseif(GPUKIT_TESTS)
  add_subdirectory(test)
endif()

# Sets WITH_CUDA, and the architectures to compile for.
set(WITH_CUDA OFF)
if(GPUKIT_CUDA)
  find_program(CMAKE_CUDA_COMPILER nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATH_SUFFIXES bin PATHS /usr/local/cuda)
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --version OUTPUT_VARIABLE nvcc_version ERROR_QUIET)
  if(nvcc_version MATCHES "release ([0-9]+)" AND CMAKE_MATCH_1 GREATER_EQUAL 12)
    set(WITH_CUDA ON)
  elseif(NOT GPUKIT_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR "nvcc 12 or later was not found. Install the CUDA toolkit, or build with CUDA=OFF.")
  endif()
endif()

if(NOT WITH_CUDA)
  message(STATUS "Building for the CPU only; the GPU back ends need CUDA=AUTO or ON, and nvcc 12 or later")
  return()
endif()

# The cards of this machine, or Hopper where there is none. CMake's own "native" fails without a GPU.
if(NOT CMAKE_CUDA_ARCHITECTURES)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                  OUTPUT_VARIABLE capabilities RESULT_VARIABLE status ERROR_QUIET)
  string(REGEX MATCHALL "[0-9]+\\.[0-9]" capabilities "${capabilities}")
  string(REPLACE "." "" capabilities "${capabilities}")
  list(REMOVE_DUPLICATES capabilities)
  if(NOT status EQUAL 0 OR NOT capabilities)
    set(capabilities 90)
  endif()
  set(CMAKE_CUDA_ARCHITECTURES "${capabilities}" CACHE STRING "GPU architectures" FORCE)
endif()

set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
enable_language(CUDA)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)  # CMake learnt this flag in 3.25.2, after Debian 12's
find_package(CUDAToolkit 12 REQUIRED)
add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:-lineinfo;-Xcompiler=-Wall,-Wextra,-Wno-missing-field-initializers>")
message(STATUS "Building for CUDA ${CUDAToolkit_VERSION}, architectures ${CMAKE_CUDA_ARCHITECTURES}")

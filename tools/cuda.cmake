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

# Only what the user asked for is cached, so a folder built on a login node can be built again on a GPU node.
include(${CMAKE_CURRENT_LIST_DIR}/architectures.cmake)
execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE known)
execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader OUTPUT_VARIABLE cards ERROR_QUIET)
choose_architectures(CMAKE_CUDA_ARCHITECTURES "${GPUKIT_ARCH}" ${GPUKIT_RELEASE} "${known}" "${cards}")

set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
enable_language(CUDA)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)  # CMake learnt this flag in 3.25.2, after Debian 12's
find_package(CUDAToolkit 12 REQUIRED)
set(contents -lineinfo)
if(GPUKIT_RELEASE)
  set(contents -Xfatbin=-compress-all)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:${contents};-Xcompiler=-Wall,-Wextra,-Wno-missing-field-initializers>")
message(STATUS "Building for CUDA ${CUDAToolkit_VERSION}, architectures ${CMAKE_CUDA_ARCHITECTURES}")

# Sets `result` to the folder of a header that the toolkit may lack. It is then taken from NVIDIA's wheel, once.
function(find_or_fetch_header result name wheel)
  set(folder ${PROJECT_BINARY_DIR}/${name})
  set(places ${CUDAToolkit_INCLUDE_DIRS} ${folder}/nvidia/cu${CUDAToolkit_VERSION_MAJOR}/include ${folder}/nvidia/${name}/include)
  find_path(${result} ${name}.h PATHS ${places} ${ARGN})
  if(NOT ${result} AND NOT EXISTS ${folder})
    message(STATUS "Fetching ${wheel}")
    file(MAKE_DIRECTORY ${folder})
    # While pip builds gpukit's own wheel, PYTHONPATH hides pip itself.
    execute_process(COMMAND ${CMAKE_COMMAND} -E env --unset=PYTHONPATH python3 -m pip install -q --no-deps --target ${folder} ${wheel}
                    TIMEOUT 300 ERROR_QUIET)
    find_path(${result} ${name}.h PATHS ${places} ${ARGN})
  endif()
endfunction()

# No toolkit has cuDSS, and a system's may be older than 1.0. The fetched library is linked into the build's own folder
# of libraries, and is installed with gpukit. Its licence is NVIDIA's, so packages leave it out.
find_or_fetch_header(CUDSS_INCLUDE_DIR cudss "nvidia-cudss-cu${CUDAToolkit_VERSION_MAJOR}==1.*" NO_DEFAULT_PATH)
if(CUDSS_INCLUDE_DIR)
  set_source_files_properties(lib/cuda/cudss.cpp PROPERTIES COMPILE_OPTIONS "-isystem;${CUDSS_INCLUDE_DIR}"
                              COMPILE_DEFINITIONS GPUKIT_WITH_CUDSS)
  file(GLOB cudss_library ${PROJECT_BINARY_DIR}/cudss/nvidia/*/lib/libcudss.so.1)
else()
  message(STATUS "cuDSS could not be fetched, so sparse matrices will be factorised on the CPU")
endif()
if(cudss_library AND NOT GPUKIT_RELEASE AND NOT GPUKIT_PORTABLE)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  file(CREATE_LINK ${cudss_library} ${PROJECT_BINARY_DIR}/lib/libcudss.so.1 SYMBOLIC)
  install(FILES ${cudss_library} DESTINATION lib/gpukit)
endif()

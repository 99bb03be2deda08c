# What is installed, and the .deb.
set(CMAKE_INSTALL_DOCDIR share/doc/gpukit CACHE PATH "")
include(GNUInstallDirs)
install(TARGETS gpukit)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY data DESTINATION ${CMAKE_INSTALL_DATADIR}/gpukit)

# The links stay off the PATH, where they would hide NVIDIA's own programs.
foreach(name deviceQuery bandwidthTest)
  file(CREATE_LINK ../../${CMAKE_INSTALL_BINDIR}/gpukit ${PROJECT_BINARY_DIR}/generated/${name} SYMBOLIC)
  install(FILES ${PROJECT_BINARY_DIR}/generated/${name} DESTINATION libexec/gpukit)
endforeach()

install(CODE "execute_process(COMMAND python3 -B \"${PROJECT_SOURCE_DIR}/tools/manual.py\" \"$<TARGET_FILE:gpukit>\"
                                      \"${PROJECT_BINARY_DIR}/share\" COMMAND_ERROR_IS_FATAL ANY)")
install(DIRECTORY ${PROJECT_BINARY_DIR}/share/ DESTINATION ${CMAKE_INSTALL_DATADIR})
# Debian's zsh looks here instead.
install(FILES ${PROJECT_BINARY_DIR}/share/zsh/site-functions/_gpukit DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)

# The licences of what is compiled in, as the system has them. docs/install.md lists them.
set(licences ${CMAKE_INSTALL_DOCDIR}/licences)
function(install_licences)
  set(packages libstb-dev fonts-dejavu-core)
  if(NOT GPUKIT_PORTABLE)  # else these come from conda-forge, and tools/packages/licences.py copies theirs
    list(APPEND packages libcli11-dev nlohmann-json3-dev libfast-float-dev libeigen3-dev libtomlplusplus-dev libpugixml-dev
         libspdlog-dev libfmt-dev libdlpack-dev)
  endif()
  foreach(package ${packages})
    file(REAL_PATH /usr/share/doc/${package}/copyright text)
    install(FILES ${text} DESTINATION ${licences} RENAME ${package}.txt OPTIONAL ${ARGN})
  endforeach()
  install(FILES /usr/share/common-licenses/MPL-2.0 /usr/share/common-licenses/Apache-2.0 DESTINATION ${licences} OPTIONAL ${ARGN})
  if(WITH_CUDA)
    # Where they lie depends on whether the toolkit came from NVIDIA's installer, packages or wheels.
    file(GLOB texts ${CUDAToolkit_BIN_DIR}/../EULA.txt /usr/share/doc/cuda-cudart-${CUDAToolkit_VERSION_MAJOR}-*/copyright
         ${CUDAToolkit_BIN_DIR}/../dist-info/nvidia_cuda_runtime-*/licenses/*
         ${CUDAToolkit_BIN_DIR}/../dist-info/nvidia_cuda_cccl-*/licenses/*
         ${CUDAToolkit_BIN_DIR}/../dist-info/nvidia_nvtx-*/licenses/*)
    foreach(text ${texts})
      string(REGEX MATCH "_cccl|_nvtx" part ${text})
      install(FILES ${text} DESTINATION ${licences} RENAME cuda${part}.txt ${ARGN})
    endforeach()
  endif()
endfunction()
install_licences()
install_licences(COMPONENT python EXCLUDE_FROM_ALL)

# Sets `result` to code that runs a script of tools/. Its last argument is the folder that is being installed.
function(code_to_run result script)
  list(JOIN ARGN "\" \"" words)
  set(${result} "execute_process(COMMAND \"${PROJECT_SOURCE_DIR}/tools/${script}\" \"${words}\"
                                 \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}\" COMMAND_ERROR_IS_FATAL ANY)" PARENT_SCOPE)
endfunction()

if(NOT GPUKIT_PORTABLE)
  code_to_run(bundle bundle_libraries.sh ${PROJECT_BINARY_DIR})
  install(CODE "${bundle}" COMPONENT python EXCLUDE_FROM_ALL)
  return()
endif()
code_to_run(bundle packages/bundle.py --wheel ${GPUKIT_PORTABLE} ${bundled_sonames})
install(CODE "${bundle}" COMPONENT python EXCLUDE_FROM_ALL)
code_to_run(bundle packages/bundle.py ${GPUKIT_PORTABLE} ${bundled_sonames})
install(CODE "${bundle}")

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The gpukit contributors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "a GPU behind shell commands")
set(CPACK_PACKAGE_DESCRIPTION "Matrix products, solvers, transforms, image filters and GPU checks, from file to file.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.28)")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libheif1 (>= 1.14)")
include(CPack)

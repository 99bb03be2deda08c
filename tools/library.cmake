# libgpukit, what C programs need to find it, and the Python package round it.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

file(GLOB api_sources CONFIGURE_DEPENDS lib/api/*.cpp)
set(api_exports ${PROJECT_SOURCE_DIR}/lib/api/exports.map)
add_library(gpukit_api SHARED ${api_sources})
set_target_properties(gpukit_api PROPERTIES OUTPUT_NAME gpukit EXPORT_NAME gpukit SOVERSION 0 UNITY_BUILD ${GPUKIT_UNITY}
                      LINK_DEPENDS ${api_exports})
target_include_directories(gpukit_api SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
target_compile_options(gpukit_api PRIVATE -O1)
target_link_libraries(gpukit_api PRIVATE gpukit_front gpukit_ops)
# Its threads outlive every call, so it must never be unloaded.
target_link_options(gpukit_api PRIVATE LINKER:--version-script=${api_exports},--no-undefined,-z,nodelete)

# With this folder on PYTHONPATH, the module runs from the build.
set(module ${PROJECT_BINARY_DIR}/python/gpukit)
file(GLOB module_sources CONFIGURE_DEPENDS python/gpukit/*.py python/gpukit/py.typed)
file(MAKE_DIRECTORY ${module}/bin ${module}/lib)
foreach(source ${module_sources})
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${module}/${name} SYMBOLIC)
endforeach()
file(CREATE_LINK ../../../gpukit ${module}/bin/gpukit SYMBOLIC)
file(CREATE_LINK ../../../libgpukit.so.0 ${module}/lib/libgpukit.so.0 SYMBOLIC)

# The wheel's contents. They are installed only if this component is asked for.
set(in_wheel COMPONENT python EXCLUDE_FROM_ALL)
install(FILES ${module_sources} DESTINATION . ${in_wheel})
install(TARGETS gpukit gpukit_api RUNTIME DESTINATION bin ${in_wheel} LIBRARY DESTINATION lib NAMELINK_SKIP ${in_wheel})
install(CODE "execute_process(COMMAND python3 -B -m gpukit._stubs WORKING_DIRECTORY \"${PROJECT_BINARY_DIR}/python\"
                              OUTPUT_FILE \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/__init__.pyi\"
                              COMMAND_ERROR_IS_FATAL ANY)" ${in_wheel})

# For C. DLPack's header goes into a folder of gpukit's own, where it cannot clash with another copy.
set(headers ${CMAKE_INSTALL_INCLUDEDIR}/gpukit)
install(TARGETS gpukit_api EXPORT gpukit LIBRARY DESTINATION lib INCLUDES DESTINATION ${headers})
install(FILES lib/api/gpukit.h DESTINATION ${headers})
install(FILES ${DLPACK_INCLUDE_DIR}/dlpack/dlpack.h DESTINATION ${headers}/dlpack)
install(EXPORT gpukit NAMESPACE gpukit:: FILE gpukitConfig.cmake DESTINATION lib/cmake/gpukit)
write_basic_package_version_file(generated/gpukitConfigVersion.cmake COMPATIBILITY SameMinorVersion)
configure_file(tools/gpukit.pc.in generated/gpukit.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/generated/gpukitConfigVersion.cmake DESTINATION lib/cmake/gpukit)
install(FILES ${PROJECT_BINARY_DIR}/generated/gpukit.pc DESTINATION lib/pkgconfig)

add_subdirectory(benchmarks)
add_subdirectory(emulator)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS cli/*.cc reports/*.cc)
add_executable(rewarp ${sources})
target_link_libraries(rewarp PRIVATE rewarp_debug rewarp_supervisor CLI11::CLI11 nlohmann_json::nlohmann_json
                                     PkgConfig::edit pugixml::pugixml)
set_target_properties(rewarp PROPERTIES INSTALL_RPATH $ORIGIN/../lib/rewarp)
add_dependencies(rewarp rewarp_inject rewarp_preload rewarp_hooks rewarp_pytorch rewarp_emulated_runtime
                 rewarp_emulated_runtime12 rewarp_emulated_nccl patches)

file(GLOB page CONFIGURE_DEPENDS reports/page/*)
foreach(part ${page})
  cmake_path(GET part FILENAME name)
  configure_file(${part} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/page/${name} COPYONLY)
endforeach()

# Both find the command from where they lie, so the build tree has them too.
file(GLOB_RECURSE python_files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS python/*.py python/*/py.typed)
foreach(part ${python_files})
  configure_file(${part} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${part} COPYONLY)
endforeach()
set(cmake_package ${PROJECT_BINARY_DIR}/lib/cmake/rewarp)
foreach(part rewarpConfig.cmake wrap_tests.cmake fuzz_test.sh)
  configure_file(cmake/${part} ${cmake_package}/${part} COPYONLY)
endforeach()
include(CMakePackageConfigHelpers)
write_basic_package_version_file(${cmake_package}/rewarpConfigVersion.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(DIRECTORY ${cmake_package} DESTINATION lib/cmake)

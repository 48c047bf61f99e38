add_subdirectory(benchmarks)
add_subdirectory(emulator)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS cli/*.cc reports/*.cc)
add_executable(rewarp ${sources})
target_link_libraries(rewarp PRIVATE rewarp_debug rewarp_supervisor CLI11::CLI11 nlohmann_json::nlohmann_json
                                     PkgConfig::edit pugixml::pugixml)
set_target_properties(rewarp PROPERTIES INSTALL_RPATH $ORIGIN/../lib/rewarp)
add_dependencies(rewarp rewarp_inject rewarp_preload rewarp_hooks rewarp_pytorch rewarp_emulated_runtime
                 rewarp_emulated_nccl patches)

file(GLOB page CONFIGURE_DEPENDS reports/page/*)
foreach(part ${page})
  cmake_path(GET part FILENAME name)
  configure_file(${part} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/page/${name} COPYONLY)
endforeach()

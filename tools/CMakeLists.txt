add_subdirectory(runtime)

file(GLOB sources CONFIGURE_DEPENDS *.cc verbs/*.cc)
add_executable(rewarp ${sources})
target_link_libraries(rewarp PRIVATE rewarp_replayer rewarp_supervisor CLI11::CLI11 nlohmann_json::nlohmann_json)
set_target_properties(rewarp PROPERTIES INSTALL_RPATH $ORIGIN/../lib/rewarp)
add_dependencies(rewarp rewarp_inject rewarp_preload rewarp_runtime patches)

add_cuda_program(${PROJECT_BINARY_DIR}/libexec/cpu_engine_benchmark ${CMAKE_CURRENT_SOURCE_DIR}/benchmarks/cpu_engine.cu
                 -cudart shared CODE -O2 -Xcompiler=-fno-tree-vectorize -gencode=arch=compute_90,code=compute_90)

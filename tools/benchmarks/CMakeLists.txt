# What run.py needs beside rewarp itself. `cmake --install --component benchmarks` adds it to an installed tree.
set(folder ${PROJECT_BINARY_DIR}/libexec)
add_cuda_program(${folder}/launches ${CMAKE_CURRENT_SOURCE_DIR}/launches.cu CODE -O2 -arch=sm_90)
add_cuda_program(${folder}/pinned ${CMAKE_CURRENT_SOURCE_DIR}/pinned.cu CODE -O2 -arch=sm_90)
add_cuda_program(${folder}/snapshot ${CMAKE_CURRENT_SOURCE_DIR}/snapshot.cu CODE -O2 -arch=sm_90)

add_library(empty_tool MODULE empty_tool.cc)
target_link_libraries(empty_tool PRIVATE cuda_headers ${REWARP_BUNDLED_CUPTI})
add_executable(warm_runs warm_runs.cc)
target_link_libraries(warm_runs PRIVATE rewarp_replayer)
add_executable(many_ranks many_ranks.cc)
target_link_libraries(many_ranks PRIVATE rewarp_format)
set_target_properties(empty_tool warm_runs many_ranks PROPERTIES INSTALL_RPATH $ORIGIN/../lib/rewarp
                      LIBRARY_OUTPUT_DIRECTORY ${folder} RUNTIME_OUTPUT_DIRECTORY ${folder})

install(TARGETS empty_tool warm_runs DESTINATION libexec COMPONENT benchmarks EXCLUDE_FROM_ALL)
install(PROGRAMS ${folder}/launches ${folder}/pinned ${folder}/snapshot DESTINATION libexec COMPONENT benchmarks EXCLUDE_FROM_ALL)

add_cuda_program(${folder}/cpu_kernels.ptx ${CMAKE_CURRENT_SOURCE_DIR}/cpu_kernels/kernels.cu CODE -ptx -arch=sm_90)
add_cuda_program(${folder}/cpu_warpgroup.ptx ${CMAKE_CURRENT_SOURCE_DIR}/cpu_kernels/warpgroup.cu CODE -ptx -arch=compute_90a)
add_executable(cpu_kernels cpu_kernels/main.cc cpu_kernels/on_engine.cc cpu_kernels/on_opencl.cc cpu_kernels/workloads.cc)
target_link_libraries(cpu_kernels PRIVATE rewarp_simulator ${CMAKE_DL_LIBS})
compile_alone(cpu_kernels/workloads.cc)
set_source_files_properties(cpu_kernels/workloads.cc PROPERTIES COMPILE_OPTIONS -fno-tree-vectorize)
set_target_properties(cpu_kernels PROPERTIES INSTALL_RPATH $ORIGIN/../lib/rewarp RUNTIME_OUTPUT_DIRECTORY ${folder})
add_dependencies(cpu_kernels cpu_kernels.ptx cpu_warpgroup.ptx)
install(TARGETS cpu_kernels DESTINATION libexec COMPONENT benchmarks EXCLUDE_FROM_ALL)
install(FILES ${folder}/cpu_kernels.ptx ${folder}/cpu_warpgroup.ptx DESTINATION libexec COMPONENT benchmarks EXCLUDE_FROM_ALL)

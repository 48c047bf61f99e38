# What run.py needs beside rewarp itself. `cmake --install --component benchmarks` adds it to an installed tree.
set(folder ${PROJECT_BINARY_DIR}/libexec)
add_cuda_program(${folder}/launches ${CMAKE_CURRENT_SOURCE_DIR}/launches.cu CODE -O2 -arch=sm_90)
add_cuda_program(${folder}/snapshot ${CMAKE_CURRENT_SOURCE_DIR}/snapshot.cu CODE -O2 -arch=sm_90)

add_library(empty_tool MODULE empty_tool.cc)
target_link_libraries(empty_tool PRIVATE cuda_headers ${REWARP_BUNDLED_CUPTI})
add_executable(warm_runs warm_runs.cc)
target_link_libraries(warm_runs PRIVATE rewarp_replayer)
set_target_properties(empty_tool warm_runs PROPERTIES INSTALL_RPATH $ORIGIN/../lib/rewarp
                      LIBRARY_OUTPUT_DIRECTORY ${folder} RUNTIME_OUTPUT_DIRECTORY ${folder})

install(TARGETS empty_tool warm_runs DESTINATION libexec COMPONENT benchmarks EXCLUDE_FROM_ALL)
install(PROGRAMS ${folder}/launches ${folder}/snapshot DESTINATION libexec COMPONENT benchmarks EXCLUDE_FROM_ALL)

set(CMAKE_INSTALL_RPATH $ORIGIN $ORIGIN/../lib/rewarp)

file(GLOB sources CONFIGURE_DEPENDS fake_driver/*.cc)
add_library(fake_driver_objects OBJECT ${sources})
compile_alone(fake_driver/missing.cc)
target_link_libraries(fake_driver_objects PUBLIC cuda_headers ${CMAKE_DL_LIBS} Threads::Threads)
target_compile_options(fake_driver_objects PRIVATE -O0)
add_dependencies(fake_driver_objects rewarp_format)
set_target_properties(fake_driver_objects PROPERTIES POSITION_INDEPENDENT_CODE ON)

function(add_fake_driver name folder)
  add_library(${name} SHARED)
  target_link_libraries(${name} PUBLIC cuda_headers PRIVATE fake_driver_objects)
  target_link_options(${name} PRIVATE LINKER:-Bsymbolic)  # as in the real one, its own calls are not hooked
  set_target_properties(${name} PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${folder})
endfunction()
add_fake_driver(fake_driver ${CMAKE_CURRENT_BINARY_DIR})
add_fake_driver(old_fake_driver ${CMAKE_CURRENT_BINARY_DIR}/old_driver)
set(hidden ${CMAKE_CURRENT_SOURCE_DIR}/fake_driver/old_driver.map)
target_link_options(old_fake_driver PRIVATE LINKER:--version-script=${hidden})
set_target_properties(old_fake_driver PROPERTIES LINK_DEPENDS ${hidden})

add_library(fake_nccl SHARED fake_driver/nccl/nccl.cc)
target_link_libraries(fake_nccl PRIVATE fake_driver)
set_target_properties(fake_nccl PROPERTIES OUTPUT_NAME nccl SOVERSION 2 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

foreach(name c10 torch_cpu c10_cuda)
  add_library(fake_${name} SHARED fake_pytorch/${name}.cc)
  set_target_properties(fake_${name} PROPERTIES OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_compile_options(fake_${name} PRIVATE -O0)
endforeach()
target_link_libraries(fake_c10_cuda PRIVATE fake_c10 fake_torch_cpu fake_driver)

file(GLOB sources CONFIGURE_DEPENDS scenarios/*.cc)
add_executable(scenario ${sources})
target_link_libraries(scenario PRIVATE fake_driver fake_nccl)
target_compile_options(scenario PRIVATE -O0 -g)
set_target_properties(scenario PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_custom_command(
  OUTPUT atomics.fatbin
  COMMAND ${REWARP_NVCC} --fatbin -ccbin ${CMAKE_CXX_COMPILER} -Xfatbin=-compress-all
          -gencode=arch=compute_75,code=[sm_75,compute_75] -gencode=arch=compute_90a,code=sm_90a
          -gencode=arch=compute_120,code=sm_120 ${CMAKE_CURRENT_SOURCE_DIR}/replayer/analysis/atomics.cu -o atomics.fatbin
  DEPENDS replayer/analysis/atomics.cu
  VERBATIM)

include(replayer/simulator/images.cmake)
add_subdirectory(fuzz)
add_subdirectory(emulated)

find_package(GTest REQUIRED)
include(GoogleTest)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cc)
list(APPEND sources ${PROJECT_SOURCE_DIR}/recorder/frontends/cupti/callback_rows.cc)
add_executable(unit_tests ${sources} atomics.fatbin ${images})
target_link_libraries(unit_tests PRIVATE fuzz_targets rewarp_debug rewarp_capture ${REWARP_BUNDLED_CUPTI} GTest::gtest_main)
target_compile_options(unit_tests PRIVATE -O0)
target_compile_definitions(unit_tests PRIVATE REWARP_TESTS="${CMAKE_CURRENT_SOURCE_DIR}"
                                              REWARP_BUILT_TESTS="${CMAKE_CURRENT_BINARY_DIR}")
set_target_properties(unit_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
gtest_discover_tests(unit_tests DISCOVERY_MODE PRE_TEST)

if(REWARP_SANITIZE STREQUAL thread)
  add_executable(ring_tests recorder/transport/ring_test.cc recorder/transport/one_mapping.cc)
  target_link_libraries(ring_tests PRIVATE rewarp_transport GTest::gtest_main)
  target_link_options(ring_tests PRIVATE LINKER:--wrap=shmat,--wrap=shmdt)
  set_target_properties(ring_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endif()

add_executable(hostile_traces format/container/hostile_traces.cc)
target_link_libraries(hostile_traces PRIVATE rewarp_format PkgConfig::zstd)
target_compile_options(hostile_traces PRIVATE -O0)
set_target_properties(hostile_traces PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(replay_forms differential/replay_forms.cc)
target_link_libraries(replay_forms PRIVATE rewarp_simulator)
set_target_properties(replay_forms PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(print_ptx end_to_end/print_ptx.cc)
target_link_libraries(print_ptx PRIVATE rewarp_simulator)
set_target_properties(print_ptx PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# `name` is a file, class or test, as unittest spells it. Further arguments go into its environment.
function(add_end_to_end_test group name)
  add_test(NAME ${group}.${name} COMMAND Python3::Interpreter -B -m unittest -v ${name}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/end_to_end)
  set(variables REWARP_BUILD=${PROJECT_BINARY_DIR} NVCC=${REWARP_NVCC} ${ARGN})
  set_tests_properties(${group}.${name} PROPERTIES TIMEOUT 600 ENVIRONMENT "${variables}")
endfunction()

file(GLOB scripts CONFIGURE_DEPENDS end_to_end/test_*.py)
foreach(script ${scripts})
  cmake_path(GET script STEM name)
  add_end_to_end_test(end_to_end ${name})
endforeach()

# Those that run work on the fake driver do so once more with it lazy.
foreach(name test_campaigns.Workers test_check.OnTheFakeGpu test_ci_reports.Scenarios test_debug_commands.ByOperation test_drift.OnTheFakeGpu
             test_diff.OnTheFakeGpu test_export test_frozen
             test_fuzz.OnTheFakeGpu test_html_report.Scenarios test_inspect test_launchers test_nccl_hooks test_record test_replay
             test_round_trip test_snapshots.ThroughTheDriver test_watchdog.ThroughTheDriver
             test_cuda_rules.OnTheFakeDriver)
  add_end_to_end_test(lazy_driver ${name} FAKE_LAZY=1)
endforeach()

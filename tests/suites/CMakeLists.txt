# A user's project, with all of CMake's defaults. test_ctest.py builds it; rewarp's own build does not.
cmake_minimum_required(VERSION 3.19)
project(pipeline LANGUAGES CXX CUDA)
find_package(GTest REQUIRED)
find_package(rewarp REQUIRED)
include(GoogleTest)
enable_testing()

add_executable(pipeline_tests pipeline_tests.cu)
target_include_directories(pipeline_tests PRIVATE ../..)
target_link_libraries(pipeline_tests PRIVATE GTest::gtest_main)
gtest_discover_tests(pipeline_tests)

add_test(NAME judged_by_output COMMAND pipeline_tests --gtest_filter=Pipeline.ForgetsToWait)
set_tests_properties(judged_by_output PROPERTIES PASS_REGULAR_EXPRESSION "PASSED.* 1 test")

rewarp_fuzz_tests(RUNS 5 EXCLUDE ^left_alone$ ${MORE})
add_subdirectory(scripts)

# The unit tests link the targets too, to run the inputs that once failed.
add_library(fuzz_targets STATIC code_targets.cc file_targets.cc)
target_link_libraries(fuzz_targets PUBLIC rewarp_replayer PkgConfig::zstd PRIVATE PkgConfig::dw)
target_compile_options(fuzz_targets PRIVATE -O0)
target_compile_definitions(fuzz_targets PRIVATE REWARP_TESTS="${PROJECT_SOURCE_DIR}/tests")

# With REWARP_FUZZ they are programs; otherwise they are only compiled, so that they stay current.
foreach(name trace_fuzzer schedule_fuzzer ptx_fuzzer fatbin_fuzzer)
  if(REWARP_FUZZ)
    add_executable(${name} ${name}.cc)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name} OBJECT ${name}.cc)
    target_compile_options(${name} PRIVATE -O0)
  endif()
  target_link_libraries(${name} PRIVATE fuzz_targets)
endforeach()

# With REWARP_FUZZ they are programs; otherwise they are only compiled, so that they stay current.
foreach(name ptx_fuzzer fatbin_fuzzer)
  if(REWARP_FUZZ)
    add_executable(${name} ${name}.cc ${PROJECT_SOURCE_DIR}/replayer/analysis/float_atomics.cc
                   ${PROJECT_SOURCE_DIR}/replayer/schedule/shuffled.cc)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name} OBJECT ${name}.cc)
    target_compile_options(${name} PRIVATE -O0)
  endif()
  target_link_libraries(${name} PRIVATE rewarp_cpu PkgConfig::dw)
endforeach()

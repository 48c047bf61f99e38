# Builds for finding faults. Each needs clang and a folder of its own: see .ci/sanitize and tests/fuzz/run.sh.
set(REWARP_SANITIZE "" CACHE STRING "Sanitizers for the unit tests: address,undefined or thread")
option(REWARP_FUZZ "Build for libFuzzer, with sanitizers" OFF)

if(REWARP_FUZZ)
  set(sanitizers address,undefined)
  set(level -O1)
  add_compile_options(-fsanitize=fuzzer-no-link)
elseif(REWARP_SANITIZE)
  set(sanitizers ${REWARP_SANITIZE})
  set(level -O0) # optimising would take longer than the tests run
else()
  return()
endif()

# Last on the line, so that it overrules a target's own level.
string(REPLACE <FLAGS> "<FLAGS> ${level}" CMAKE_CXX_COMPILE_OBJECT "${CMAKE_CXX_COMPILE_OBJECT}")
add_compile_options(-g1 -fsanitize=${sanitizers} -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
add_compile_options(-Wno-deprecated-declarations -include${PROJECT_SOURCE_DIR}/.ci/tidy/kj_comparison.h)
add_link_options(-fsanitize=${sanitizers})

find_package(CLI11 CONFIG REQUIRED)
if(NOT REWARP_PORTABLE) # which compiles its own
  find_package(fmt CONFIG REQUIRED)
endif()
find_package(nlohmann_json CONFIG REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(pugixml CONFIG REQUIRED)
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
find_package(Threads REQUIRED)
find_program(REWARP_CAPNP capnp REQUIRED)
pkg_check_modules(capnp REQUIRED IMPORTED_TARGET capnp)
pkg_check_modules(dw REQUIRED IMPORTED_TARGET libdw libelf)
pkg_check_modules(edit REQUIRED IMPORTED_TARGET libedit)
pkg_check_modules(lz4 REQUIRED IMPORTED_TARGET liblz4)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

# Before glibc 2.34 these are libraries of their own. A preloaded library needs them even if it calls nothing of theirs,
# since it passes the program's calls on to them.
if(NOT CMAKE_HAVE_LIBC_PTHREAD)
  set(REWARP_GLIBC_PARTS -lpthread -ldl -lrt)
  link_libraries(-Wl,--push-state,--no-as-needed,-lpthread,-ldl,-lrt,--pop-state)
endif()

# The first Python on PATH often lacks what the tests of the Python package need.
function(has_test_modules result python)
  execute_process(COMMAND ${python} -c "import ensurepip, numpy, pytest, sys; assert sys.version_info >= (3, 10)"
                  RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
  if(NOT status EQUAL 0)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
if(REWARP_TESTS)
  find_program(REWARP_TEST_PYTHON python3 HINTS ${PROJECT_SOURCE_DIR}/build/test-tools/bin /usr/bin
               VALIDATOR has_test_modules DOC "A Python with pytest, NumPy and venv")
endif()

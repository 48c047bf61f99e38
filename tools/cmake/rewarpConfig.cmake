# rewarp_fuzz_tests([RUNS n] [TIME seconds] [BASELINE file] [SUPPRESSIONS file] [OUT folder] [ENGINE gpu|cpu]
#                   [INCLUDE regex] [EXCLUDE regex] [STRICT] [RECORD_FLAGS flag...] [FUZZ_FLAGS flag...])
#
# Has ctest record and fuzz each test of the current folder and of those below it. docs/test-suites.md is the manual.

get_filename_component(rewarp_EXECUTABLE "${CMAKE_CURRENT_LIST_DIR}/../../../bin/rewarp" ABSOLUTE)

if(CMAKE_VERSION VERSION_LESS 3.19)
  set(rewarp_FOUND FALSE)
  set(rewarp_NOT_FOUND_MESSAGE "rewarp_fuzz_tests needs CMake 3.19 or newer")
  return()
endif()

# To each folder, since ctest may be started in any. It reads them before the folder's tests, also the discovered ones.
function(_rewarp_give_settings folder settings)
  get_property(included DIRECTORY "${folder}" PROPERTY TEST_INCLUDE_FILES)
  if(included MATCHES "/rewarp_tests.cmake")
    return()  # it has its own
  endif()
  set_property(DIRECTORY "${folder}" PROPERTY TEST_INCLUDE_FILES "${settings}" ${included})
  get_property(below DIRECTORY "${folder}" PROPERTY SUBDIRECTORIES)
  foreach(inner IN LISTS below)
    _rewarp_give_settings("${inner}" "${settings}")
  endforeach()
endfunction()

function(rewarp_fuzz_tests)
  cmake_parse_arguments(PARSE_ARGV 0 given STRICT "RUNS;TIME;BASELINE;SUPPRESSIONS;OUT;ENGINE;INCLUDE;EXCLUDE"
                        "RECORD_FLAGS;FUZZ_FLAGS")
  if(DEFINED given_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "rewarp_fuzz_tests does not take ${given_UNPARSED_ARGUMENTS}")
  endif()

  foreach(name BASELINE SUPPRESSIONS)
    if(DEFINED given_${name})
      get_filename_component(given_${name} "${given_${name}}" ABSOLUTE)
    endif()
  endforeach()
  if(NOT DEFINED given_OUT)
    set(given_OUT "${CMAKE_BINARY_DIR}/rewarp-out")
  endif()
  get_filename_component(given_OUT "${given_OUT}" ABSOLUTE BASE_DIR "${CMAKE_CURRENT_BINARY_DIR}")
  foreach(name RUNS TIME BASELINE SUPPRESSIONS ENGINE)
    if(DEFINED given_${name})
      string(TOLOWER ${name} flag)
      list(APPEND given_FUZZ_FLAGS "--${flag}=${given_${name}}")
    endif()
  endforeach()
  if(DEFINED given_ENGINE)
    list(APPEND given_RECORD_FLAGS "--engine=${given_ENGINE}")
  endif()

  set(settings "include([==[${CMAKE_CURRENT_FUNCTION_LIST_DIR}/wrap_tests.cmake]==])\n_rewarp_choose_this_folder(")
  foreach(name OUT INCLUDE EXCLUDE STRICT RECORD_FLAGS FUZZ_FLAGS)
    string(APPEND settings "\n  [==[${given_${name}}]==]")
  endforeach()
  file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/rewarp_tests.cmake" "${settings})\n")
  # Once all folders below are known.
  cmake_language(DEFER CALL _rewarp_give_settings "${CMAKE_CURRENT_SOURCE_DIR}"
                 "${CMAKE_CURRENT_BINARY_DIR}/rewarp_tests.cmake")
endfunction()

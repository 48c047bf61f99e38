# What an installed tree holds of other people's work, and their licences. NOTICE says the same in words.

# Each way of getting the toolkit has its own place for the agreement.
file(GLOB folders ${REWARP_CUDA_ROOT}/dist-info/*cupti*/licenses /usr/share/doc/cuda-cupti-13*
     /usr/share/licenses/cuda-cupti-13*)
find_file(REWARP_CUDA_LICENSE NAMES EULA.txt LICENSE License.txt copyright PATHS ${REWARP_CUDA_ROOT} ${folders}
          NO_DEFAULT_PATH)
if(REWARP_CUDA_LICENSE)
  install(FILES ${REWARP_CUDA_LICENSE} DESTINATION ${doc}/licenses RENAME NVIDIA-CUDA.txt)
else()
  install(CODE [[message(WARNING "The toolkit's licence is missing. Name it in REWARP_CUDA_LICENSE before passing this on.")]])
endif()

function(install_licenses_of files component)
  if(REWARP_PORTABLE)
    set(source "--conda \"${REWARP_CONDA_PREFIX}\"")
  endif()
  install(CODE "set(files \"${files}\")
                execute_process(COMMAND \"${Python3_EXECUTABLE}\" \"${packaging}/notices.py\" ${source}
                \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${doc}/licenses\" \${files} COMMAND_ERROR_IS_FATAL ANY)"
          COMPONENT ${component})
endfunction()

# One file of each library that is compiled in.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libsupc++.a OUTPUT_VARIABLE compiled_in
                OUTPUT_STRIP_TRAILING_WHITESPACE)
foreach(header CLI/CLI.hpp capnp/message.h fmt/format.h nlohmann/json.hpp pugixml.hpp xxhash.h)
  string(MAKE_C_IDENTIFIER REWARP_HEADER_${header} variable)
  find_file(${variable} ${header} REQUIRED)
  list(APPEND compiled_in ${${variable}})
endforeach()

if(REWARP_PORTABLE)
  get_property(archives GLOBAL PROPERTY REWARP_ARCHIVES)
  list(REMOVE_DUPLICATES archives)
  list(TRANSFORM REWARP_SHARED_LIBRARIES PREPEND ${REWARP_CONDA_PREFIX}/lib/ OUTPUT_VARIABLE originals)
  install_licenses_of("${compiled_in};${archives};${originals}" Unspecified)
  list(TRANSFORM REWARP_SHARED_LIBRARIES PREPEND ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/ OUTPUT_VARIABLE copies)
  install(FILES ${copies} DESTINATION lib/rewarp)
  return()
endif()

install_licenses_of("${compiled_in}" Unspecified)

# Every shared library but NVIDIA's, and the C and C++ runtimes. Each gets the name that is asked for, and no link.
install(CODE [[
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "$<TARGET_FILE:rewarp>" MODULES "$<TARGET_FILE:rewarp_inject>"
       LIBRARIES "$<TARGET_FILE:rewarp_emulated_driver>" RESOLVED_DEPENDENCIES_VAR libraries
       PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(cupti|c|m|dl|rt|util|pthread|gcc_s|stdc\\+\\+)\\.so")
  foreach(library ${libraries})
    get_filename_component(name "${library}" NAME)
    file(REAL_PATH "${library}" file)
    file(INSTALL DESTINATION "${CMAKE_INSTALL_PREFIX}/lib/rewarp" TYPE FILE RENAME "${name}" FILES "${file}")
  endforeach()
]] COMPONENT standalone)
install_licenses_of([[${libraries}]] standalone)

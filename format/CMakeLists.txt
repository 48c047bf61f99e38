set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
set_source_files_properties(${generated}/format/trace.capnp.c++ PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_custom_command(
  OUTPUT ${generated}/format/trace.capnp.c++ ${generated}/format/trace.capnp.h
  COMMAND ${REWARP_CAPNP} compile -oc++:${generated} ${REWARP_CAPNP_IMPORTS}
          --src-prefix=${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/trace.capnp
  DEPENDS trace.capnp
  VERBATIM)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_library(rewarp_format STATIC ${sources} ${generated}/format/trace.capnp.c++)
target_link_libraries(rewarp_format PUBLIC PkgConfig::capnp fmt::fmt PRIVATE PkgConfig::dw PkgConfig::lz4 PkgConfig::xxhash PkgConfig::zstd)
# For the demangler alone, so the shared library comes first.
target_link_libraries(rewarp_format PRIVATE stdc++ supc++)

file(GLOB sources CONFIGURE_DEPENDS core/*.cc schedule/*.cc)
add_library(rewarp_schedule STATIC ${sources})
target_link_libraries(rewarp_schedule PUBLIC rewarp_format PRIVATE nlohmann_json::nlohmann_json)

# The software GPU. It stands apart because the emulator links it too.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS simulator/*.cc)
add_library(rewarp_simulator STATIC ${sources})
target_link_libraries(rewarp_simulator PUBLIC rewarp_schedule PRIVATE cuda_headers)
# What GCC inlines into a handler must not depend on its neighbours.
list(FILTER sources EXCLUDE REGEX "simulator/(decode|ptx)/")
compile_alone(${sources})
# Rows are read as several types, and a product must be rounded unless the PTX says fma.
target_compile_options(rewarp_simulator PRIVATE -O3 -fno-strict-aliasing -ffp-contract=off -fno-math-errno -fno-trapping-math
                                          -fno-semantic-interposition)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC 12 would copy rows in narrow pieces, which stalls the wide loads after them. At -O3 it misreads fmt::join.
  target_compile_options(rewarp_simulator PRIVATE -fno-tree-loop-distribute-patterns -Wno-stringop-overflow)
endif()

# The emulator links this too.
file(GLOB sources CONFIGURE_DEPENDS collectives/*.cc)
add_library(rewarp_collectives STATIC ${sources})
target_link_libraries(rewarp_collectives PUBLIC rewarp_format)
target_compile_options(rewarp_collectives PRIVATE -ffp-contract=off)

# The messages between the replayer's processes, and the saved state of a campaign.
set(generated ${PROJECT_BINARY_DIR}/generated)
file(GLOB_RECURSE schemas CONFIGURE_DEPENDS *.capnp)
string(REPLACE ${PROJECT_SOURCE_DIR}/ ${generated}/ stems "${schemas}")
list(TRANSFORM stems APPEND .c++ OUTPUT_VARIABLE schema_sources)
list(TRANSFORM stems APPEND .h OUTPUT_VARIABLE schema_headers)
set_source_files_properties(${schema_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_custom_command(
  OUTPUT ${schema_sources} ${schema_headers}
  COMMAND ${REWARP_CAPNP} compile -oc++:${generated} ${REWARP_CAPNP_IMPORTS} -I${PROJECT_SOURCE_DIR}
          --src-prefix=${PROJECT_SOURCE_DIR} ${schemas}
  DEPENDS ${schemas} ${PROJECT_SOURCE_DIR}/format/trace.capnp
  VERBATIM)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS analysis/*.cc engines/*.cc fuzz/*.cc job/*.cc run/*.cc trim/*.cc values/*.cc diff/*.cc)
add_library(rewarp_replayer STATIC ${sources} ${schema_sources})
target_link_libraries(rewarp_replayer PUBLIC rewarp_collectives rewarp_simulator rewarp_driver PRIVATE nlohmann_json::nlohmann_json)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS debug/*.cc)
add_library(rewarp_debug STATIC ${sources})
target_link_libraries(rewarp_debug PUBLIC rewarp_replayer PRIVATE PkgConfig::dw)

add_library(rewarp_ring STATIC ring.cc)
target_link_libraries(rewarp_ring PUBLIC rewarp_format)

file(GLOB sources CONFIGURE_DEPENDS supervisor/*.cc)
add_library(rewarp_supervisor STATIC ${sources})
target_link_libraries(rewarp_supervisor PUBLIC rewarp_ring rewarp_driver Threads::Threads PRIVATE PkgConfig::dw)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS inject/*.cc)
add_library(rewarp_capture OBJECT ${sources})
target_link_libraries(rewarp_capture PUBLIC rewarp_ring rewarp_driver Threads::Threads ${REWARP_BUNDLED_CUPTI})

# It lives inside other people's programs, so it exports its two entry points and nothing else.
add_library(rewarp_inject MODULE)
target_link_libraries(rewarp_inject PRIVATE rewarp_capture)
target_link_options(rewarp_inject PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/inject/exports.map
                    LINKER:-z,defs LINKER:-z,nodelete)
set_target_properties(rewarp_inject PROPERTIES OUTPUT_NAME rewarp-inject INSTALL_RPATH $ORIGIN)

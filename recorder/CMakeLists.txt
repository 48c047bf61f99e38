file(GLOB sources CONFIGURE_DEPENDS transport/*.cc)
add_library(rewarp_transport STATIC ${sources})
target_link_libraries(rewarp_transport PUBLIC rewarp_format)

file(GLOB sources CONFIGURE_DEPENDS supervisor/*.cc)
add_library(rewarp_supervisor STATIC ${sources})
target_link_libraries(rewarp_supervisor PUBLIC rewarp_transport rewarp_driver Threads::Threads PRIVATE PkgConfig::dw)

# Every process that the program starts loads it, so it needs nothing but libc.
file(GLOB sources CONFIGURE_DEPENDS frontends/threads/*.cc)
add_library(rewarp_preload MODULE ${sources})
compile_alone(frontends/threads/input_output.cc)
target_compile_options(rewarp_preload PRIVATE -fno-exceptions -Wno-ignored-attributes)
set_target_properties(rewarp_preload PROPERTIES OUTPUT_NAME rewarp-preload
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/preload)

# From calls to operations. The emulated driver links it too, so it needs no CUPTI.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS capture/*.cc frontends/nvtx/*.cc frontends/python/*.cc)
add_library(rewarp_capture OBJECT ${sources})
target_link_libraries(rewarp_capture PUBLIC rewarp_transport rewarp_driver Threads::Threads)

# It lives inside other people's programs, so it exports its two entry points and nothing else.
file(GLOB sources CONFIGURE_DEPENDS frontends/cupti/*.cc)
add_library(rewarp_inject MODULE ${sources})
target_link_libraries(rewarp_inject PRIVATE rewarp_capture ${REWARP_BUNDLED_CUPTI})
target_link_options(rewarp_inject PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/frontends/cupti/exports.map
                    LINKER:-z,defs LINKER:-z,nodelete)
set_target_properties(rewarp_inject PROPERTIES OUTPUT_NAME rewarp-inject INSTALL_RPATH $ORIGIN)

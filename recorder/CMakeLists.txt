file(GLOB sources CONFIGURE_DEPENDS transport/*.cc)
add_library(rewarp_transport STATIC ${sources})
target_link_libraries(rewarp_transport PUBLIC rewarp_format)

file(GLOB sources CONFIGURE_DEPENDS supervisor/*.cc)
add_library(rewarp_supervisor STATIC ${sources})
target_link_libraries(rewarp_supervisor PUBLIC rewarp_transport rewarp_driver Threads::Threads PRIVATE PkgConfig::dw)

# Every process that the program starts loads these, so they need nothing but libc.
function(add_preloaded_library name)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_library(rewarp_${name} MODULE ${sources})
  target_compile_options(rewarp_${name} PRIVATE -fno-exceptions -fno-strict-aliasing -Wno-ignored-attributes)
  set_target_properties(rewarp_${name} PROPERTIES OUTPUT_NAME rewarp-${name}
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/preload)
endfunction()
add_preloaded_library(preload frontends/threads/*.cc frontends/signals/*.cc)
compile_alone(frontends/threads/input_output.cc)
add_preloaded_library(hooks frontends/hooks/preload/*.cc frontends/signals/*.cc)
target_link_libraries(rewarp_hooks PRIVATE cuda_headers)
add_preloaded_library(pytorch frontends/pytorch/preload/*.cc)

# From calls to operations. The emulated driver links it too, so it needs no CUPTI.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS capture/*.cc frontends/nvtx/*.cc frontends/python/*.cc frontends/pytorch/tensors.cc)
add_library(rewarp_capture OBJECT ${sources})
# A launch passes through many small functions, all cold. In one piece, the compiler joins them.
target_compile_options(rewarp_capture PRIVATE -fno-semantic-interposition)
set_target_properties(rewarp_capture PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(rewarp_capture PUBLIC rewarp_transport rewarp_driver Threads::Threads)

# It lives inside other people's programs, so it exports its entry points and nothing else.
file(GLOB sources CONFIGURE_DEPENDS frontends/inject/*.cc frontends/hooks/*.cc frontends/cupti/*.cc)
add_library(rewarp_inject MODULE ${sources})
target_link_libraries(rewarp_inject PRIVATE rewarp_capture)
target_link_options(rewarp_inject PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/frontends/inject/exports.map
                    LINKER:-z,defs LINKER:-z,nodelete)
set_target_properties(rewarp_inject PROPERTIES OUTPUT_NAME rewarp-inject INSTALL_RPATH $ORIGIN)

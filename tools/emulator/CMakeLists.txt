list_from_header(${REWARP_CUDA_INCLUDE}/cuda.h "\n +(CUDA_SUCCESS|CUDA_ERROR_[A-Z_]+) += " driver_errors.inc)
list_from_header(${REWARP_CUDA_INCLUDE}/driver_types.h "\n +(cudaSuccess|cudaError[A-Za-z]+) += " runtime_errors.inc)
list_from_header(${REWARP_CUPTI_INCLUDE}/cupti_runtime_cbid.h "CBID_(cuda[A-Za-z0-9_]+)_v[0-9]+ " runtime_functions.inc)

# They have a folder of their own, so that nothing finds them by accident.
set(folder ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/emulation)
file(MAKE_DIRECTORY ${folder})

# Builds lib<name>.so.<version> from the sources in `part`. The link librewarp-<alias>.so is a name by which the loader can
# search for it, and never find NVIDIA's.
function(add_emulated_library target part name version alias)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${part}/*.cc)
  add_library(${target} SHARED ${sources})
  compile_alone(${part}/api/missing.cc)
  target_link_options(${target} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/${part}/exports.map
                      LINKER:-z,defs LINKER:-z,nodelete LINKER:-Bsymbolic)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SUFFIX .so.${version} INSTALL_RPATH "$ORIGIN;$ORIGIN/.."
                        LIBRARY_OUTPUT_DIRECTORY ${folder})
  # Nearly all of it only checks arguments, and CUDA's structs are meant to be left zero but for what is named.
  target_compile_options(${target} PRIVATE -O1 -Wno-missing-field-initializers)
  # It must define what CUDA has deprecated too.
  target_compile_definitions(${target} PRIVATE CUDA_ENABLE_DEPRECATED)
  file(CREATE_LINK lib${name}.so.${version} ${folder}/librewarp-${alias}.so SYMBOLIC)
endfunction()

add_emulated_library(rewarp_emulated_driver driver cuda 1 driver)
target_link_libraries(rewarp_emulated_driver PRIVATE rewarp_capture rewarp_collectives rewarp_simulator)
file(GLOB sources CONFIGURE_DEPENDS nccl/*.cc)
target_sources(rewarp_emulated_driver PRIVATE ${sources})
compile_alone(nccl/missing.cc)
file(CREATE_LINK libcuda.so.1 ${folder}/libcuda.so SYMBOLIC)

add_emulated_library(rewarp_emulated_runtime cudart cudart 13 runtime)
target_link_libraries(rewarp_emulated_runtime PRIVATE rewarp_emulated_driver cuda_headers)

# It is always preloaded, and then stands for libcudart.so.12 by its soname. So it needs no link.
add_library(rewarp_emulated_runtime12 SHARED cudart12/stubs.cc)
target_link_libraries(rewarp_emulated_runtime12 PRIVATE rewarp_emulated_runtime)
target_link_options(rewarp_emulated_runtime12 PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/cudart12/exports.map
                    LINKER:-z,defs LINKER:-soname,libcudart.so.12)
set_target_properties(rewarp_emulated_runtime12 PROPERTIES OUTPUT_NAME rewarp-runtime12 NO_SONAME ON INSTALL_RPATH $ORIGIN
                      LIBRARY_OUTPUT_DIRECTORY ${folder})
install(TARGETS rewarp_emulated_runtime12 DESTINATION lib/rewarp/emulation)

add_emulated_library(rewarp_emulated_nccl nccl/library nccl 2 nccl)
target_link_libraries(rewarp_emulated_nccl PRIVATE rewarp_emulated_driver cuda_headers)
file(CREATE_LINK libnccl.so.2 ${folder}/libnccl.so SYMBOLIC)

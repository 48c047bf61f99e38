set(patches ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/patches.fatbin)
add_cuda_program(${patches} ${CMAKE_CURRENT_SOURCE_DIR}/patches.cu
                 CODE --fatbin --compile-as-tools-patch --expt-relaxed-constexpr -arch=all-major -Xfatbin=-compress-all)
add_cuda_program(${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/block_hash.fatbin ${CMAKE_CURRENT_SOURCE_DIR}/block_hash.cu
                 CODE --fatbin --expt-relaxed-constexpr -arch=all-major -Xfatbin=-compress-all)
add_custom_target(patches)
add_dependencies(patches patches.fatbin block_hash.fatbin)

# Each gallery program is built twice: with its bug, and as its fixed twin. With a shared runtime it runs on a GPU and
# emulated.
add_custom_target(gallery)
set(gallery ${PROJECT_BINARY_DIR}/libexec/rewarp/gallery)
configure_file(${REWARP_CUDART} ${gallery}/libcudart.so.13 COPYONLY)
install(FILES ${gallery}/libcudart.so.13 DESTINATION libexec/rewarp/gallery)
file(GLOB sources CONFIGURE_DEPENDS gallery/*.cu gallery/hangs/*.cu)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  set(flags -cudart shared -Xlinker=-rpath,\\$ORIGIN)
  set(oldest compute_75)
  if(name MATCHES "dependent_launch|barrier_phase")
    set(oldest compute_90)
  endif()
  list(APPEND flags CODE -O2 -g -lineinfo -gencode=arch=${oldest},code=[sm_90,${oldest}])
  add_cuda_program(${gallery}/${name} ${source} -DFIXED=0 ${flags})
  add_cuda_program(${gallery}/${name}_fixed ${source} -DFIXED=1 ${flags})
  add_dependencies(gallery ${name} ${name}_fixed)
  install(PROGRAMS ${gallery}/${name} ${gallery}/${name}_fixed DESTINATION libexec/rewarp/gallery)
endforeach()

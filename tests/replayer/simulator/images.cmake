# One source in each kind of image that the CPU engine reads.
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/images)
function(add_image name)
  cmake_path(GET name EXTENSION kind)
  string(REPLACE . - kind ${kind})
  set(source ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/squares.cu)
  add_custom_command(
    OUTPUT images/${name}
    COMMAND ${REWARP_NVCC} ${kind} -ccbin ${CMAKE_CXX_COMPILER} ${ARGN} ${source} -o images/${name}
    DEPENDS ${source}
    VERBATIM)
  set(images ${images} images/${name} PARENT_SCOPE)
endfunction()

add_image(plain.fatbin -arch=sm_75 --compress-mode=none)
add_image(zstd.fatbin -arch=sm_90 --compress-mode=size -Xfatbin=-compress-all)
add_image(lz4.fatbin -arch=compute_80 --compress-mode=speed -Xfatbin=-compress-all)
add_image(lines.ptx -arch=sm_90 -lineinfo)
add_image(lines.cubin -arch=sm_90a -lineinfo)
add_image(lines.fatbin -gencode=arch=compute_75,code=sm_90 -lineinfo)
add_image(families.fatbin -gencode=arch=compute_90,code=compute_90 -gencode=arch=compute_100f,code=compute_100f
          -gencode=arch=compute_120a,code=compute_120a)
add_image(bare.cubin -arch=sm_90)
add_image(exact.fatbin -arch=sm_90a)
add_image(exact_cubin.fatbin -gencode=arch=compute_90,code=compute_90 -gencode=arch=compute_90a,code=sm_90a -lineinfo)

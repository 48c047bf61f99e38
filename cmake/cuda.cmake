# The toolkit, laid out as NVIDIA or conda-forge do. Nothing links the driver or the runtime: see driver/driver.h.
set(REWARP_CUDA_ROOT /usr/local/cuda CACHE PATH "CUDA Toolkit 13 with CUPTI")
set(roots ${REWARP_CUDA_ROOT} ${REWARP_CUDA_ROOT}/targets/${CMAKE_SYSTEM_PROCESSOR}-linux ${REWARP_CUDA_ROOT}/extras/CUPTI)

find_program(REWARP_NVCC nvcc PATHS ${REWARP_CUDA_ROOT}/bin NO_DEFAULT_PATH REQUIRED)
find_path(REWARP_CUDA_INCLUDE cuda.h PATHS ${roots} PATH_SUFFIXES include NO_DEFAULT_PATH REQUIRED)
find_path(REWARP_CUPTI_INCLUDE cupti.h PATHS ${roots} PATH_SUFFIXES include NO_DEFAULT_PATH REQUIRED)
find_library(REWARP_CUPTI cupti PATHS ${roots} PATH_SUFFIXES lib64 lib NO_DEFAULT_PATH REQUIRED)

find_path(REWARP_SANITIZER libsanitizer-public.so PATHS ${REWARP_CUDA_ROOT} ${PROJECT_SOURCE_DIR}/build/sanitizer
          PATH_SUFFIXES compute-sanitizer NO_DEFAULT_PATH)
find_file(REWARP_CUDART libcudart.so.13 PATHS ${roots} PATH_SUFFIXES lib64 lib NO_DEFAULT_PATH REQUIRED)

# Beside the injected library, as in an installed tree.
set(REWARP_BUNDLED_CUPTI ${PROJECT_BINARY_DIR}/lib/rewarp/libcupti.so.13)
configure_file(${REWARP_CUPTI} ${REWARP_BUNDLED_CUPTI} COPYONLY)

add_library(cuda_headers INTERFACE)
target_include_directories(cuda_headers SYSTEM INTERFACE ${REWARP_CUDA_INCLUDE} ${REWARP_CUPTI_INCLUDE})

if(REWARP_SANITIZER)
  # For the build tree alone. Its licence may not let us pass it on, so it is not installed.
  configure_file(${REWARP_SANITIZER}/libsanitizer-public.so ${PROJECT_BINARY_DIR}/lib/rewarp/libsanitizer-public.so COPYONLY)
else()
  message(WARNING "Left out: NVIDIA's Compute Sanitizer API, which ${REWARP_CUDA_ROOT} lacks. Only watching and delaying "
                  "kernels on a GPU needs it. You can install it later, with no new build: `rewarp doctor` says how.")
endif()

# Builds a program from one .cu file. Further arguments go to nvcc; those after CODE choose the code.
function(add_cuda_program output source)
  cmake_path(GET output FILENAME name)
  cmake_parse_arguments(given "" "" CODE ${ARGN})
  list(TRANSFORM REWARP_PORTABLE_FLAGS PREPEND -Xcompiler= OUTPUT_VARIABLE portable)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${REWARP_NVCC} -std=c++20 ${given_CODE} -ccbin ${CMAKE_CXX_COMPILER} -Werror all-warnings
            -Xcompiler=-Wall,-Wextra,-Werror,-ffile-prefix-map=${PROJECT_SOURCE_DIR}/= -I${PROJECT_SOURCE_DIR}
            ${portable} -MD -MF ${name}.d ${given_UNPARSED_ARGUMENTS} ${source} ${REWARP_GLIBC_PARTS} -o ${output}
    DEPENDS ${source}
    DEPFILE ${name}.d
    VERBATIM)
  add_custom_target(${name} ALL DEPENDS ${output})
endfunction()

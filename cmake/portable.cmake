# A build with conda-forge's compiler, glibc 2.28 and libraries, whose products run on any Linux that is as new.
#
# Our libraries are loaded into other people's programs, which have their own libstdc++, zstd and so on, older or newer.
# So all libraries are linked in, where the version scripts hide them. Only the unwinder, libgcc_s, must be shared.
if(NOT REWARP_PORTABLE)
  return()
endif()

cmake_path(GET CMAKE_CXX_COMPILER PARENT_PATH programs)
cmake_path(GET programs PARENT_PATH REWARP_CONDA_PREFIX)
include_directories(SYSTEM ${REWARP_CONDA_PREFIX}/include) # as a system's compiler has /usr/include
set(REWARP_CAPNP_IMPORTS -I${REWARP_CONDA_PREFIX}/include)
add_compile_options(-Wno-array-bounds) # GCC 12.4 misreads the buffers of fmt

function(link_statically package)
  set(archives)
  foreach(name ${ARGN})
    find_library(REWARP_STATIC_${name} lib${name}.a REQUIRED)
    list(APPEND archives ${REWARP_STATIC_${name}})
  endforeach()
  set_target_properties(${package} PROPERTIES INTERFACE_LINK_LIBRARIES "${archives}")
  set_property(GLOBAL APPEND PROPERTY REWARP_ARCHIVES ${archives})
endfunction()
link_statically(PkgConfig::capnp capnp kj)
link_statically(PkgConfig::dw dw elf z zstd lzma bz2)
link_statically(PkgConfig::lz4 lz4)
link_statically(PkgConfig::xxhash xxhash)
link_statically(PkgConfig::zstd zstd)

# Only the command loads these. They lie where it looks in an installed tree.
set(REWARP_SHARED_LIBRARIES libedit.so.0 libncurses.so.6 libtinfo.so.6 libpugixml.so.1)
foreach(name ${REWARP_SHARED_LIBRARIES})
  configure_file(${REWARP_CONDA_PREFIX}/lib/${name} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${name} COPYONLY)
endforeach()

add_library(rewarp_fmt STATIC cmake/fmt.cc)
target_compile_options(rewarp_fmt PRIVATE -w)
add_library(fmt::fmt ALIAS rewarp_fmt)

# The compiler would make each product look for libraries in its own folder, which no other machine has.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=specs OUTPUT_VARIABLE specs OUTPUT_STRIP_TRAILING_WHITESPACE)
file(READ ${specs} text)
string(REPLACE "-rpath /" "-rpath-link /" text "${text}")
file(CONFIGURE OUTPUT specs CONTENT "@text@" @ONLY)

# A target that names the C++ library must get the archive too, so the first folder to be searched has only that. Its
# debug information would add megabytes to each program of the gallery.
set(archives ${PROJECT_BINARY_DIR}/static)
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libstdc++.a OUTPUT_VARIABLE archive
                OUTPUT_STRIP_TRAILING_WHITESPACE)
if(${archive} IS_NEWER_THAN ${archives}/libstdc++.a)
  file(MAKE_DIRECTORY ${archives})
  execute_process(COMMAND ${CMAKE_STRIP} --strip-debug ${archive} -o ${archives}/libstdc++.a COMMAND_ERROR_IS_FATAL ANY)
endif()

set(REWARP_PORTABLE_FLAGS -specs=${PROJECT_BINARY_DIR}/specs -static-libstdc++ -L${archives})
# The command loads the system's C++ library for pugixml, and the two copies must not mix.
add_link_options(${REWARP_PORTABLE_FLAGS} LINKER:--exclude-libs=libstdc++.a:libsupc++.a)

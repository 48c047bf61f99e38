cmake_minimum_required(VERSION 3.25)
project(rewarp VERSION 0.1.0 LANGUAGES CXX)

option(REWARP_TESTS "Build the tests" ON)
option(REWARP_PORTABLE "Build for glibc 2.28, with the conda-forge packages that tools/setup.sh installs" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
# The libraries' headers take most of a file's time to compile.
option(CMAKE_UNITY_BUILD "Compile several files at once" ON)

# But for clang-tidy and the sanitizers, which take each target whole.
function(compile_alone)
  if(NOT CMAKE_UNITY_BUILD_BATCH_SIZE STREQUAL 0)
    set_source_files_properties(${ARGN} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  endif()
endfunction()

include(cmake/dependencies.cmake)
include(cmake/cuda.cmake)

add_compile_options(-Wall -Wextra)
# These are the compilers of CI. What another one warns of must not stop a user's build.
if("${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}" MATCHES "^(GNU 12\\.2|Clang 19)\\.")
  add_compile_options(-Werror)
endif()
include(cmake/sanitizers.cmake)
add_compile_definitions(REWARP_VERSION="${PROJECT_VERSION}")
include_directories(${PROJECT_SOURCE_DIR})
include_directories(SYSTEM ${PROJECT_BINARY_DIR}/generated)

# The build tree has the layout of the installed one, so the command finds its library the same way in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/rewarp)
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
# RPATH, unlike RUNPATH, also serves the libraries that our libraries need.
add_link_options(LINKER:--disable-new-dtags LINKER:--as-needed)
get_directory_property(usual_link_options LINK_OPTIONS)
include(cmake/portable.cmake)

add_subdirectory(format)
add_subdirectory(driver)
add_subdirectory(recorder)
add_subdirectory(replayer)
add_subdirectory(kernels)
add_subdirectory(tools)
include(cmake/install.cmake)

if(REWARP_TESTS)
  # The tests' programs stand for other people's, which share the C++ library.
  set_directory_properties(PROPERTIES LINK_OPTIONS "${usual_link_options}")
  unset(REWARP_PORTABLE_FLAGS)
  enable_testing()
  add_subdirectory(tests)
endif()

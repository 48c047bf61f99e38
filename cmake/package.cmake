set(CPACK_GENERATOR DEB TGZ)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME rewarp-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The rewarp project" CACHE STRING "The Maintainer of the .deb: whoever publishes it")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "record-and-replay tracer for CUDA programs")
set(CPACK_PACKAGE_DESCRIPTION
    "rewarp records an unmodified CUDA program into one file, and replays that file
without the program. It finds races from one passing run, and explains hangs.
A GPU needs NVIDIA driver 580 or newer. With none, a CPU engine runs the PTX.")
set(CPACK_STRIP_FILES ON) # only our own targets: NVIDIA's files must stay as they are
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ
                                                WORLD_EXECUTE)

if(REWARP_PORTABLE)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_SOURCE_DIR}/cmake/check_package.cmake)
  set(CPACK_REWARP_CHECK ${Python3_EXECUTABLE} -B ${packaging}/portability.py)
endif()

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_ALL Unspecified debian)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION non-free/devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
include(CPack)

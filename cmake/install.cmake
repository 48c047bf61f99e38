# `cmake --install`, the tarball and the wheel take the components Unspecified and standalone: a tree that can be moved to
# a machine with only the driver. The .deb takes Unspecified and debian.
set(doc share/doc/rewarp)
set(manual ${PROJECT_BINARY_DIR}/manual)
set(packaging ${PROJECT_SOURCE_DIR}/tools/packaging)

file(GLOB templates CONFIGURE_DEPENDS ${packaging}/*.in)
add_custom_command(
  OUTPUT ${manual}/rewarp.1.gz ${manual}/rewarp.bash ${manual}/_rewarp
  COMMAND Python3::Interpreter ${packaging}/manual.py $<TARGET_FILE:rewarp> ${manual}
  DEPENDS rewarp ${packaging}/manual.py ${templates}
  VERBATIM)
add_custom_target(installable ALL DEPENDS ${manual}/rewarp.1.gz)
add_dependencies(installable gallery)

install(TARGETS rewarp DESTINATION bin)
install(TARGETS rewarp_inject DESTINATION lib/rewarp)
install(TARGETS rewarp_preload rewarp_hooks rewarp_pytorch DESTINATION lib/rewarp/preload)
install(TARGETS rewarp_emulated_driver rewarp_emulated_runtime rewarp_emulated_nccl DESTINATION lib/rewarp/emulation)
foreach(link librewarp-driver.so librewarp-runtime.so librewarp-nccl.so libcuda.so libnccl.so)
  install(FILES ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/emulation/${link} DESTINATION lib/rewarp/emulation)
endforeach()
install(FILES ${REWARP_BUNDLED_CUPTI} DESTINATION lib/rewarp)
install(DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/ DESTINATION lib/rewarp FILES_MATCHING PATTERN *.fatbin
        PATTERN python EXCLUDE)
install(DIRECTORY tools/reports/page DESTINATION lib/rewarp)
install(DIRECTORY tools/python/rewarp DESTINATION lib/rewarp/python PATTERN __pycache__ EXCLUDE)
install(DIRECTORY tools/editors DESTINATION share/rewarp)
install(DIRECTORY tools/slurm DESTINATION share/rewarp USE_SOURCE_PERMISSIONS)

install(FILES README.md LICENSE NOTICE DESTINATION ${doc})
install(DIRECTORY docs DESTINATION ${doc})
install(FILES ${manual}/rewarp.1.gz DESTINATION share/man/man1)
install(FILES ${manual}/rewarp.bash DESTINATION share/bash-completion/completions RENAME rewarp)
install(FILES ${manual}/_rewarp DESTINATION share/zsh/site-functions COMPONENT standalone)
install(FILES ${manual}/_rewarp DESTINATION share/zsh/vendor-completions COMPONENT debian EXCLUDE_FROM_ALL)
install(FILES ${packaging}/copyright DESTINATION ${doc} COMPONENT debian EXCLUDE_FROM_ALL)

include(cmake/bundle.cmake)
include(cmake/package.cmake)

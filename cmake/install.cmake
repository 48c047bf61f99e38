# A tree that can be moved to a machine with only the driver: it brings every library but the C and C++ runtimes.
install(TARGETS rewarp RUNTIME_DEPENDENCY_SET libraries RUNTIME DESTINATION bin)
install(TARGETS rewarp_inject RUNTIME_DEPENDENCY_SET libraries LIBRARY DESTINATION lib/rewarp)
install(TARGETS rewarp_preload LIBRARY DESTINATION lib/rewarp/preload)
install(FILES ${REWARP_BUNDLED_SANITIZER} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/patches.fatbin
              ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/block_hash.fatbin ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/harvest.fatbin
        DESTINATION lib/rewarp)
install(TARGETS rewarp_runtime RUNTIME_DEPENDENCY_SET libraries LIBRARY DESTINATION lib/rewarp/emulation)
install(FILES ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/emulation/librewarp-runtime.so DESTINATION lib/rewarp/emulation)
install(RUNTIME_DEPENDENCY_SET libraries
        PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|util|pthread|gcc_s|stdc\\+\\+)\\.so"
        DESTINATION lib/rewarp)
install(DIRECTORY tools/reports/page DESTINATION lib/rewarp)
install(DIRECTORY docs/ DESTINATION share/doc/rewarp)

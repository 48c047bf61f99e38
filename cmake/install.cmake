# A tree that can be moved to a machine with only the driver: it brings every library but the C and C++ runtimes.
install(TARGETS rewarp RUNTIME_DEPENDENCY_SET libraries RUNTIME DESTINATION bin)
install(TARGETS rewarp_inject RUNTIME_DEPENDENCY_SET libraries LIBRARY DESTINATION lib/rewarp)
install(RUNTIME_DEPENDENCY_SET libraries
        PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|util|pthread|gcc_s|stdc\\+\\+)\\.so"
        DESTINATION lib/rewarp)
install(DIRECTORY docs/ DESTINATION share/doc/rewarp)

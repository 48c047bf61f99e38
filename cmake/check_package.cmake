# cpack runs this on the tree that it is about to pack.
execute_process(COMMAND ${CPACK_REWARP_CHECK} ${CPACK_TEMPORARY_DIRECTORY} COMMAND_ERROR_IS_FATAL ANY)

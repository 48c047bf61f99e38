add_library(rewarp_driver STATIC driver.cc nvidia_libraries.cc)
target_link_libraries(rewarp_driver PUBLIC rewarp_format cuda_headers ${CMAKE_DL_LIBS})

# Writes ENTRY(name) for each name that `pattern` finds in a header of the toolkit.
function(list_from_header header pattern output)
  file(READ ${header} text)
  string(REGEX MATCHALL "${pattern}" names "${text}")
  list(TRANSFORM names REPLACE "${pattern}" "ENTRY(\\1)")
  list(REMOVE_DUPLICATES names)
  list(JOIN names "\n" names)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/${output} CONTENT "@names@\n" @ONLY)
endfunction()
list_from_header(${REWARP_CUPTI_INCLUDE}/cupti_driver_cbid.h "CBID_(cu[A-Za-z0-9_]+) " driver_functions.inc)

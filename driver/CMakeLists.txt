add_library(rewarp_driver STATIC driver.cc)
target_link_libraries(rewarp_driver PUBLIC rewarp_format cuda_headers ${CMAKE_DL_LIBS})

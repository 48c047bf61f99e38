# The software GPU. It stands apart because the emulated runtime links it too.
file(GLOB sources CONFIGURE_DEPENDS cpu/ptx/*.cc cpu/machine/*.cc cpu/instructions/*.cc cpu/races/*.cc)
set(thread_schedulers schedule/held_threads.cc schedule/shuffled.cc)
add_library(rewarp_cpu STATIC ${sources} ${thread_schedulers})
target_link_libraries(rewarp_cpu PUBLIC rewarp_format)
# What GCC inlines into a handler must not depend on its neighbours.
list(FILTER sources EXCLUDE REGEX cpu/ptx/)
compile_alone(${sources})
# Rows are read as several types, and a product must be rounded unless the PTX says fma.
target_compile_options(rewarp_cpu PRIVATE -O3 -fno-strict-aliasing -ffp-contract=off -fno-math-errno -fno-trapping-math
                                          -fno-semantic-interposition)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC 12 would copy rows in narrow pieces, which stalls the wide loads after them. At -O3 it misreads fmt::join.
  target_compile_options(rewarp_cpu PRIVATE -fno-tree-loop-distribute-patterns -Wno-stringop-overflow)
endif()

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cc analysis/*.cc cpu/*.cc fuzz/*.cc gpu/*.cc
     schedule/*.cc trim/*.cc)
list(REMOVE_ITEM sources ${thread_schedulers})
add_library(rewarp_replayer STATIC ${sources})
target_link_libraries(rewarp_replayer PUBLIC rewarp_cpu rewarp_driver PRIVATE nlohmann_json::nlohmann_json)

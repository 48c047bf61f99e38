# The software GPU. It stands apart because the emulated runtime links it too.
file(GLOB sources CONFIGURE_DEPENDS cpu/ptx/*.cc cpu/machine/*.cc cpu/instructions/*.cc)
add_library(rewarp_cpu STATIC ${sources})
target_link_libraries(rewarp_cpu PUBLIC rewarp_format PRIVATE PkgConfig::dw)
# Rows are read as several types, and a product must be rounded unless the PTX says fma.
target_compile_options(rewarp_cpu PRIVATE -O3 -fno-strict-aliasing -ffp-contract=off -fno-math-errno -fno-trapping-math
                       $<$<CXX_COMPILER_ID:GNU>:-Wno-stringop-overflow>)  # GCC 12 at -O3 misreads fmt::join

file(GLOB sources CONFIGURE_DEPENDS *.cc analysis/*.cc cpu/*.cc gpu/*.cc schedule/*.cc)
add_library(rewarp_replayer STATIC ${sources})
target_link_libraries(rewarp_replayer PUBLIC rewarp_cpu rewarp_driver PRIVATE nlohmann_json::nlohmann_json)

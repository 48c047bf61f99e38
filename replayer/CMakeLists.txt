file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_library(rewarp_replayer STATIC ${sources})
target_link_libraries(rewarp_replayer PUBLIC rewarp_driver PRIVATE nlohmann_json::nlohmann_json)

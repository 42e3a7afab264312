thimble_part(tasks thimble_budget thimble_cpu thimble_inspect thimble_video)
find_package(nlohmann_json 3 REQUIRED)
target_link_libraries(thimble_tasks PRIVATE nlohmann_json::nlohmann_json)
thimble_small(thimble_tasks)
set_property(SOURCE quantize/error_feedback.cpp quantize/moments.cpp quantize/ranges.cpp APPEND
             PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

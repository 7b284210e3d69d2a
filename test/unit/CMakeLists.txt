find_package(Catch2 2 REQUIRED)

# Optimising a test takes far longer than running it.
add_library(pw_catch_main STATIC catch_main.cc)
target_link_libraries(pw_catch_main PUBLIC Catch2::Catch2)
target_compile_options(pw_catch_main PUBLIC -O0)

file(GLOB sources CONFIGURE_DEPENDS *_test.cc)
add_executable(test_monitor ${sources})
target_link_libraries(test_monitor PRIVATE pw_exchange pw_observe pw_catch_main)
add_test(NAME monitor COMMAND test_monitor)

add_subdirectory(cli)

find_package(Catch2 2 REQUIRED)

# Optimising a test takes far longer than running it.
add_library(pw_catch_main STATIC catch_main.cc)
target_link_libraries(pw_catch_main PUBLIC Catch2::Catch2)
target_compile_options(pw_catch_main PUBLIC -O0)

# The tests of limits mean nothing unless memory and time are capped. ASan reserves more than any cap.
function(add_capped_test name)
  set(caps --cpu=300)
  if(NOT PMIX_WATCH_SANITIZE)
    list(APPEND caps --data=1073741824)
  endif()
  add_test(NAME ${name} COMMAND prlimit ${caps} $<TARGET_FILE:test_${name}>)
endfunction()

file(GLOB sources CONFIGURE_DEPENDS *_test.cc)
add_executable(test_monitor ${sources})
target_link_libraries(test_monitor PRIVATE pw_exchange pw_observe pw_catch_main)
add_capped_test(monitor)

add_subdirectory(cli)

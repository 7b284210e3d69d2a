find_package(Catch2 REQUIRED)

add_library(pw_catch INTERFACE)
target_include_directories(pw_catch INTERFACE .)
# Optimising a test takes far longer than running it.
target_compile_options(pw_catch INTERFACE -O0)
if(TARGET Catch2::Catch2WithMain AND Catch2_VERSION VERSION_GREATER_EQUAL 3)
  target_link_libraries(pw_catch INTERFACE Catch2::Catch2WithMain)
else()
  add_library(pw_catch_main STATIC catch_main.cc)
  target_compile_options(pw_catch_main PRIVATE -O0)
  target_link_libraries(pw_catch INTERFACE pw_catch_main Catch2::Catch2)
endif()

# The tests of limits mean nothing unless memory and time are capped. ASan reserves more than any cap.
function(add_capped_test name)
  set(caps --cpu=300)
  if(NOT PMIX_WATCH_SANITIZE)
    list(APPEND caps --data=1073741824)
  endif()
  add_test(NAME ${name} COMMAND prlimit ${caps} $<TARGET_FILE:test_${name}>)
  # Long stacks for each allocation would take much of the time under ASan.
  set_tests_properties(${name} PROPERTIES ENVIRONMENT ASAN_OPTIONS=malloc_context_size=2:quarantine_size_mb=16)
endfunction()

file(GLOB sources CONFIGURE_DEPENDS *_test.cc)
add_executable(test_monitor ${sources})
target_link_libraries(test_monitor PRIVATE pw_monitor pw_worker pw_catch)
target_include_directories(test_monitor SYSTEM PRIVATE ${SLURM_INCLUDE_DIR})
add_capped_test(monitor)

add_executable(describe_calls describe_calls.cc)
target_link_libraries(describe_calls PRIVATE pw_runtime)

add_subdirectory(cli)

add_custom_target(for_scenarios)
add_dependencies(for_scenarios describe_calls pmix-watch pmix-watch-probe pmix-watch-monitor pmix-watch-worker
                 spank_pmix_watch pmix_watch_recorder)

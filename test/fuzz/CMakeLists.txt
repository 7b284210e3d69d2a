# A project of its own, since it needs clang and the sanitizers. The script `run` builds it.
cmake_minimum_required(VERSION 3.20)
project(pmix-watch-fuzz LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
find_package(fmt REQUIRED)
add_compile_definitions(_GLIBCXX_ASSERTIONS PMIX_WATCH_VERSION="fuzz" SAMPLES="${PROJECT_SOURCE_DIR}/../samples")
add_compile_options(-fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
option(QUICK_BUILD "Leave out optimisation, line numbers, and the checks on every pointer" OFF)
if(QUICK_BUILD)
  add_compile_options(-fno-sanitize=vptr,null,alignment,pointer-overflow,nonnull-attribute,function
                      -fno-sanitize-coverage=stack-depth -fsanitize-address-use-after-return=never)
else()
  add_compile_options(-O1 -gline-tables-only)
endif()
add_link_options(-fsanitize=fuzzer,address,undefined)

cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../..)
set(cli base/system base/terminal base/times show/* records/accounting records/job_spec records/selection)
list(TRANSFORM cli PREPEND cli/)
set(python layout line_table objects runtime stack streams)
list(TRANSFORM python PREPEND inspect/python/)
set(patterns base/* settings/* model/* runtime/* runtime/*/* judge/* linux/proc record/describe record/reader record/record
             ${cli} ${python})
list(TRANSFORM patterns REPLACE "(.+)" "${root}/monitor/\\1.cc")
file(GLOB sources CONFIGURE_DEPENDS ${patterns})
add_library(parsers STATIC entry.cc judging.cc ${sources})
target_include_directories(parsers PUBLIC ${root}/include ${root}/monitor)
target_link_libraries(parsers PUBLIC fmt::fmt)
# Reading these anew for each file would take most of the build's time.
target_precompile_headers(parsers PRIVATE <algorithm> <chrono> <functional> <map> <optional> <set> <string>
                          <variant> <vector> <fmt/core.h>)

file(GLOB targets CONFIGURE_DEPENDS *_fuzz.cc)
foreach(source ${targets})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE parsers)
  target_precompile_headers(${name} REUSE_FROM parsers)
endforeach()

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
include_directories(${root}/include ${root}/monitor)
link_libraries(fmt::fmt)
add_library(parsers STATIC entry.cc judging.cc)
# Reading these anew for each file would take most of the build's time.
target_precompile_headers(parsers PRIVATE <algorithm> <chrono> <functional> <map> <optional> <set> <string>
                          <variant> <vector> <fmt/core.h>)
set_target_properties(parsers PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)

# As in the product's build, each folder's files are compiled as one.
function(add_sources folder)
  list(TRANSFORM ARGN REPLACE "(.+)" "${root}/monitor/${folder}/\\1.cc")
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  target_sources(parsers PRIVATE ${sources})
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${folder})
endfunction()

foreach(folder base settings model judge)
  add_sources(${folder} *)
endforeach()
add_sources(runtime * */*)
add_sources(linux proc)
add_sources(record describe reader record)
add_sources(cli base/system base/terminal base/times show/* records/accounting records/job_spec records/selection
            records/stalls)
add_sources(inspect python/layout python/line_table python/objects python/runtime python/stack python/streams)

file(GLOB targets CONFIGURE_DEPENDS *_fuzz.cc)
foreach(source ${targets})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE parsers)
  target_precompile_headers(${name} REUSE_FROM parsers)
endforeach()

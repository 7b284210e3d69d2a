# The build for contrib/demo and CI, which takes about half the time. Its programs are slower, and load libfmt.
add_library(pw_precompiled OBJECT ${PROJECT_BINARY_DIR}/precompiled.cc)
file(CONFIGURE OUTPUT precompiled.cc CONTENT "")
target_precompile_headers(pw_precompiled PRIVATE <algorithm> <chrono> <deque> <functional> <map> <memory> <mutex>
                          <optional> <set> <string> <thread> <variant> <vector> <fmt/core.h>)

function(hasten_targets_in directory)
  get_directory_property(targets DIRECTORY ${directory} BUILDSYSTEM_TARGETS)
  foreach(target ${targets})
    # A precompiled header serves only files with its own flags, and a program's would have -fPIE.
    target_compile_options(${target} PRIVATE -Og -fPIC -UFMT_HEADER_ONLY)
    set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES fmt::fmt)
    if(NOT target STREQUAL pw_precompiled)
      target_precompile_headers(${target} REUSE_FROM pw_precompiled)
    endif()
  endforeach()
endfunction()

foreach(directory . monitor monitor/cli plugin)
  hasten_targets_in(${directory})
endforeach()

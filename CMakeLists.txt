cmake_minimum_required(VERSION 3.20)
project(pmix-watch VERSION 0.1.0 DESCRIPTION "Ends hung MPI steps under Slurm and says who held them up"
        LANGUAGES C CXX)

option(PMIX_WATCH_WERROR "Treat warnings as errors" OFF)
option(PMIX_WATCH_SANITIZE "Build under ASan and UBSan, for the tests" OFF)
option(PMIX_WATCH_QUICK_BUILD "Build sooner and run slower, for the demo" OFF)
option(BUILD_TESTING "Build the unit tests" ON)

if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  message(FATAL_ERROR "pmix-watch reads x86-64 stacks only; this is ${CMAKE_SYSTEM_PROCESSOR}")
endif()
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O2" CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# A target's files share most of their headers, and compile several times faster as one.
option(CMAKE_UNITY_BUILD "Compile each target's files as one" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
add_compile_options(-Wall -Wextra -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers
                    -fstack-protector-strong -ffunction-sections $<$<BOOL:${PMIX_WATCH_WERROR}>:-Werror>)
add_compile_definitions(_GLIBCXX_ASSERTIONS PMIX_WATCH_VERSION="${PROJECT_VERSION}")
add_link_options(LINKER:--as-needed LINKER:--gc-sections LINKER:-z,relro)

include(GNUInstallDirs)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBUV REQUIRED IMPORTED_TARGET libuv)
pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET libdw libelf)

# For a Slurm under its own prefix, name that in CMAKE_PREFIX_PATH.
find_path(SLURM_INCLUDE_DIR slurm/spank.h REQUIRED)
find_library(SLURM_LIBRARY slurm REQUIRED)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

# Both are relative to the prefix, so that an installed tree can move.
set(PMIX_WATCH_PLUGIN_DIR lib/slurm CACHE STRING "Where the plugin goes, below the prefix")
set(PMIX_WATCH_HELPER_DIR libexec/pmix-watch)

add_subdirectory(monitor)
add_subdirectory(plugin)
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(test/unit)
  add_subdirectory(test/bench)
endif()
if(PMIX_WATCH_QUICK_BUILD)
  include(contrib/quick_build.cmake)
endif()
if(PMIX_WATCH_SANITIZE)
  include(test/sanitizers.cmake)
endif()

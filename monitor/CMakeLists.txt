# One library a folder. USES names the folders that it may include, and each stands above it: so includes
# point one way. test/includes holds the sources to this table.
function(add_folder folder)
  cmake_parse_arguments(PARSE_ARGV 1 the "" "" "USES;LINKS")
  cmake_path(GET folder FILENAME name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc ${folder}/*.h)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  list(TRANSFORM the_USES PREPEND pw_)
  add_library(pw_${name} STATIC ${sources})
  set_target_properties(pw_${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_include_directories(pw_${name} PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/monitor)
  target_link_libraries(pw_${name} PUBLIC ${the_USES} ${the_LINKS})
endfunction()

add_folder(base)
add_folder(settings USES base)
add_folder(model USES base LINKS fmt::fmt-header-only)
add_folder(runtime USES base model)
add_folder(judge USES base settings model)
add_folder(record USES base settings model judge LINKS nlohmann_json::nlohmann_json)
add_folder(wire USES base settings model record)
add_folder(exchange USES base model wire)
# A header here must not have the name of one that the C library or netlink takes from <linux/>.
add_folder(linux USES base model LINKS PkgConfig::LIBUV PkgConfig::LIBMNL Threads::Threads)
add_folder(slurm USES base LINKS ${SLURM_LIBRARY} Threads::Threads)
add_folder(transport USES base wire linux slurm)
add_folder(inspect USES base model runtime wire linux LINKS PkgConfig::LIBDW)
add_folder(process USES base settings model runtime wire linux)
add_folder(node USES base model runtime wire linux process)
add_folder(progress USES base model runtime judge wire linux process)
add_folder(sampling USES base model linux process node)
add_folder(observe USES base model runtime linux process node progress sampling)
add_folder(launchers USES base model runtime wire linux slurm)
add_folder(act USES base settings model judge record wire exchange linux slurm transport)
add_folder(programs/monitor USES base settings model judge record wire exchange linux slurm transport process
           observe launchers act)
add_folder(programs/worker USES base model runtime record wire linux slurm inspect)
target_include_directories(pw_slurm SYSTEM PRIVATE ${SLURM_INCLUDE_DIR})
# GCC 12 takes the value of an optional that was just tested for one that may be unset.
target_compile_options(pw_record PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)

foreach(helper monitor worker)
  add_executable(pmix-watch-${helper} programs/${helper}/main.cc)
  target_link_libraries(pmix-watch-${helper} PRIVATE pw_${helper})
  # They start with every step on every node, and loading libstdc++ and fmt would double what that takes.
  target_link_options(pmix-watch-${helper} PRIVATE -static-libstdc++ -static-libgcc)
  set_target_properties(pmix-watch-${helper} PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${PMIX_WATCH_HELPER_DIR})
  install(TARGETS pmix-watch-${helper} RUNTIME DESTINATION ${PMIX_WATCH_HELPER_DIR})
endforeach()
# Running monitors of 0.1.0 start whatever has the old name, so that must stay their own worker.
set_target_properties(pmix-watch-worker PROPERTIES OUTPUT_NAME pmix-watch-job-worker)

add_subdirectory(cli)

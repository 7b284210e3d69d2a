# One library a folder. Each links only what it may include, so the judge cannot reach libuv, Slurm or /proc.
function(add_folder name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  add_library(pw_${name} STATIC ${sources})
  target_include_directories(pw_${name} PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/monitor)
  target_link_libraries(pw_${name} PUBLIC ${ARGN})
endfunction()

add_folder(settings)
add_folder(model pw_settings fmt::fmt-header-only)
add_folder(judge pw_model)
add_folder(report pw_judge nlohmann_json::nlohmann_json)
add_folder(slurm pw_settings ${SLURM_LIBRARY} Threads::Threads)
target_include_directories(pw_slurm SYSTEM PRIVATE ${SLURM_INCLUDE_DIR})
add_folder(observe pw_report Threads::Threads)
add_folder(status pw_model pw_slurm)
add_folder(exchange pw_model)
add_folder(run pw_exchange pw_observe pw_slurm PkgConfig::LIBUV)
add_folder(worker pw_report pw_slurm PkgConfig::LIBDW)

function(add_helper name folder)
  add_executable(${name} ${folder}/main.cc)
  target_link_libraries(${name} PRIVATE pw_${folder})
  # They start with every step on every node, and loading libstdc++ and fmt would double what that takes.
  target_link_options(${name} PRIVATE -static-libstdc++ -static-libgcc)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${PMIX_WATCH_HELPER_DIR})
  install(TARGETS ${name} RUNTIME DESTINATION ${PMIX_WATCH_HELPER_DIR})
endfunction()

add_helper(pmix-watch-monitor run)
add_helper(pmix-watch-worker worker)

add_subdirectory(cli)

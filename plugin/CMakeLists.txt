set(folder_uses base settings wire linux slurm)  # below monitor/; test/includes holds the sources to this

file(RELATIVE_PATH monitor_from_plugin /${PMIX_WATCH_PLUGIN_DIR} /${PMIX_WATCH_HELPER_DIR}/pmix-watch-monitor)
file(RELATIVE_PATH recorder_from_plugin /${PMIX_WATCH_PLUGIN_DIR}
     /${PMIX_WATCH_HELPER_DIR}/libpmix_watch_recorder.so)

add_library(spank_pmix_watch MODULE spank_pmix_watch.cc option.cc step.cc spawn.cc trace.cc recorder/loadable.cc)
target_include_directories(spank_pmix_watch SYSTEM PRIVATE ${SLURM_INCLUDE_DIR})
target_compile_definitions(spank_pmix_watch PRIVATE MONITOR_FROM_PLUGIN="${monitor_from_plugin}"
                           RECORDER_FROM_PLUGIN="${recorder_from_plugin}")
target_link_libraries(spank_pmix_watch PRIVATE pw_settings ${CMAKE_DL_LIBS})
# Every srun and slurmstepd loads this, so it brings no library along and shows no symbol but SPANK's.
target_link_options(spank_pmix_watch PRIVATE -static-libstdc++ -static-libgcc
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(spank_pmix_watch PROPERTIES PREFIX ""
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${PMIX_WATCH_PLUGIN_DIR})
install(TARGETS spank_pmix_watch LIBRARY DESTINATION ${PMIX_WATCH_PLUGIN_DIR})

# Without the library the plugin preloads nothing. monitor/linux/arch tells the monitor why.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_subdirectory(recorder)
endif()

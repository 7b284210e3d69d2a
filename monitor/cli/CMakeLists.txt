set(folder_uses base settings model runtime record wire slurm)  # test/includes holds the sources to this

find_package(CLI11 REQUIRED)
# PMIx 2, which RHEL 8 has, comes without a file for pkg-config.
pkg_check_modules(PMIX QUIET pmix)
find_path(PMIX_INCLUDE_DIR pmix.h HINTS ${PMIX_INCLUDE_DIRS} REQUIRED)
find_library(PMIX_LIBRARY pmix HINTS ${PMIX_LIBRARY_DIRS} REQUIRED)

# Everything but the command line and live/, which alone needs libslurm. The probe must start without
# it, to name a node that has another release of Slurm.
file(GLOB sources CONFIGURE_DEPENDS base/*.cc check/*.cc commands/*.cc records/*.cc show/*.cc summary/*.cc)
add_library(pw_cli STATIC ${sources})
target_link_libraries(pw_cli PUBLIC pw_record pw_runtime Threads::Threads ${CMAKE_DL_LIBS})
target_compile_definitions(pw_cli PRIVATE PMIX_WATCH_HELPER_DIR="${PMIX_WATCH_HELPER_DIR}")

add_executable(pmix-watch main.cc live/asking.cc live/slow.cc live/status.cc)
target_link_libraries(pmix-watch PRIVATE pw_cli pw_slurm CLI11::CLI11)

add_executable(pmix-watch-probe probe/main.cc)
target_include_directories(pmix-watch-probe SYSTEM PRIVATE ${PMIX_INCLUDE_DIR} ${PMIX_INCLUDE_DIRS})
target_link_libraries(pmix-watch-probe PRIVATE pw_cli ${PMIX_LIBRARY})

install(TARGETS pmix-watch DESTINATION bin)
install(TARGETS pmix-watch-probe DESTINATION ${PMIX_WATCH_HELPER_DIR})
install(FILES probe/training.py DESTINATION ${PMIX_WATCH_HELPER_DIR})
install(FILES ${PROJECT_SOURCE_DIR}/docs/man/pmix-watch.1 DESTINATION share/man/man1)
install(FILES ${PROJECT_SOURCE_DIR}/docs/man/spank_pmix_watch.8 DESTINATION share/man/man8)
install(FILES ${PROJECT_SOURCE_DIR}/contrib/completion/pmix-watch DESTINATION share/bash-completion/completions)
install(PROGRAMS ${PROJECT_SOURCE_DIR}/contrib/mail-owner DESTINATION share/pmix-watch)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/contrib/monitoring DESTINATION share/pmix-watch)
install(FILES ${PROJECT_SOURCE_DIR}/contrib/plugstack.conf DESTINATION share/doc/pmix-watch)

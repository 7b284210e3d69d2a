# The recorder is loaded into a job's programs, so it needs nothing but the C library, and is always optimized.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(pmix_watch_recorder MODULE ${sources})
target_include_directories(pmix_watch_recorder PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_compile_options(pmix_watch_recorder PRIVATE -O2 -fno-exceptions -fno-rtti -fno-stack-protector -fno-plt
                       -fvisibility=hidden -fasynchronous-unwind-tables -U_GLIBCXX_ASSERTIONS)
target_link_libraries(pmix_watch_recorder PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)
target_link_options(pmix_watch_recorder PRIVATE LINKER:-z,defs LINKER:-z,now
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(pmix_watch_recorder PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${PMIX_WATCH_HELPER_DIR})
install(TARGETS pmix_watch_recorder LIBRARY DESTINATION ${PMIX_WATCH_HELPER_DIR})

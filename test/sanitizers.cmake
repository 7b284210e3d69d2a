# The sanitizers for every target but the two libraries, which are loaded into programs that are not ours.
function(sanitize_targets_in directory)
  get_directory_property(targets DIRECTORY ${directory} BUILDSYSTEM_TARGETS)
  foreach(target ${targets})
    get_target_property(type ${target} TYPE)
    if(type STREQUAL EXECUTABLE)
      target_link_options(${target} PRIVATE -fsanitize=${PMIX_WATCH_SANITIZE}
                          "$<$<CXX_COMPILER_ID:GNU>:-static-libasan;-static-libubsan>")
    endif()
    if(target MATCHES "^pmix-watch-(monitor|worker)$")
      target_sources(${target} PRIVATE ${PROJECT_SOURCE_DIR}/test/sanitizer_options.c)
    elseif(target MATCHES "^pmix-watch(-probe)?$")
      target_sources(${target} PRIVATE ${PROJECT_SOURCE_DIR}/test/sanitizer_leaks.c)
    endif()
    # The plugin links pw_base and pw_settings. Its own UBSan needs no library.
    if(target MATCHES "^(spank_pmix_watch|pw_base|pw_settings)$")
      target_compile_options(${target} PRIVATE -fsanitize=undefined -fsanitize-undefined-trap-on-error)
    elseif(type MATCHES "EXECUTABLE|STATIC_LIBRARY")
      target_compile_options(${target} PRIVATE -fsanitize=${PMIX_WATCH_SANITIZE} -fno-sanitize-recover=all)
      # Instrumenting fmt anew in each library is slow.
      target_compile_options(${target} PRIVATE -UFMT_HEADER_ONLY)
      set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES fmt::fmt)
    endif()
  endforeach()
  get_directory_property(subdirectories DIRECTORY ${directory} SUBDIRECTORIES)
  foreach(subdirectory ${subdirectories})
    sanitize_targets_in(${subdirectory})
  endforeach()
endfunction()

# GCC defines this by itself.
set_property(TARGET pw_monitor pw_worker APPEND PROPERTY COMPILE_DEFINITIONS
             $<$<CXX_COMPILER_ID:Clang>:__SANITIZE_ADDRESS__>)
sanitize_targets_in(${PROJECT_SOURCE_DIR})

# Written by `collect-stats generate`. What can only be known where the project is built.

if(IREE_COMPILE MATCHES "/" AND DEFINED CACHE{IREE_COMPILE})
  # Giving an entry this type makes its path absolute, from the folder in which CMake was started.
  set_property(CACHE IREE_COMPILE PROPERTY TYPE UNINITIALIZED)
  set(IREE_COMPILE "" CACHE FILEPATH "The IREE compiler")
endif()
set(compiler_path "${IREE_COMPILE}")
if(NOT IREE_COMPILE MATCHES "/")
  get_filename_component(compiler_path "${IREE_COMPILE}" PROGRAM)
endif()
if(NOT EXISTS "${compiler_path}")
  message(FATAL_ERROR "${IREE_COMPILE}: no such compiler; give -DIREE_COMPILE=PATH")
endif()
if(NOT IS_ABSOLUTE "${IREE_COMPILE}")
  set(IREE_COMPILE "${compiler_path}" CACHE FILEPATH "The IREE compiler" FORCE)
endif()
get_filename_component(compiler_folder "${IREE_COMPILE}" DIRECTORY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${IREE_COMPILE}")

# The executable is a stub: a rebuilt compiler may differ only in its library.
file(GLOB compiler_files
  "${compiler_folder}/libIREECompiler*" "${compiler_folder}/../lib*/libIREECompiler*")
list(PREPEND compiler_files "${IREE_COMPILE}")

# What goes in front of the compiler. -DCOLLECT_STATS=OFF builds without it.
set(record)
find_program(COLLECT_STATS collect-stats PATHS "${compiler_folder}")
if(COLLECT_STATS AND CMAKE_HOST_UNIX)
  execute_process(COMMAND "${COLLECT_STATS}" record -- "${CMAKE_COMMAND}" -E true
    RESULT_VARIABLE cannot_record OUTPUT_QUIET ERROR_QUIET)
  if(NOT cannot_record)
    # The build goes on, with the same commands, if collect-stats is removed later.
    set(record /bin/sh -c [[test -x "$1" || shift 3 && exec "$@"]] sh "${COLLECT_STATS}" record --)
  endif()
endif()
if(NOT record)
  message(STATUS "Building without `collect-stats record`, so without CPU times and memory")
endif()

set(link create_symlink)
if(CMAKE_HOST_WIN32)
  set(link copy)
endif()

# The compiler's own version of a tool, or else the one at `path`.
function(find_beside_compiler result path)
  get_filename_component(name "${path}" NAME)
  if(EXISTS "${compiler_folder}/${name}")
    set(path "${compiler_folder}/${name}")
  endif()
  set(${result} "${path}" PARENT_SCOPE)
endfunction()

# Whichever of a flag's two names the compiler knows.
function(spell_flag result new old)
  execute_process(COMMAND "${IREE_COMPILE}" --help-hidden OUTPUT_VARIABLE help ERROR_QUIET)
  if(help MATCHES "${new}=")
    set(${result} "${new}" PARENT_SCOPE)
  else()
    set(${result} "${old}" PARENT_SCOPE)
  endif()
endfunction()

# Lists the inputs again when what matches `path` and `suffix` changes.
function(watch path suffix)
  string(REGEX REPLACE "([[*?])" "[\\1]" pattern "${path}")
  file(GLOB matches CONFIGURE_DEPENDS "${pattern}${suffix}")
endfunction()

# Every file and folder at the paths after `name`, for a rule to depend on. A folder's time tells
# `collect` that a file came or went. The list is an input too, since a file can arrive with an old
# time.
function(list_inputs result name)
  set(found)
  foreach(path IN LISTS ARGN)
    watch("${path}" "")
    if(EXISTS "${path}")
      list(APPEND found "${path}")
    endif()
    if(IS_DIRECTORY "${path}")
      string(REGEX REPLACE "([[*?])" "[\\1]" pattern "${path}")
      file(GLOB_RECURSE within LIST_DIRECTORIES true FOLLOW_SYMLINKS "${pattern}/*")
      list(APPEND found ${within})
    endif()
  endforeach()

  set(inputs)
  set(listing "")
  foreach(path IN LISTS found)
    cmake_path(IS_PREFIX CMAKE_BINARY_DIR "${path}" is_built)
    if(is_built AND NOT path IN_LIST ARGN OR NOT EXISTS "${path}")
      continue()
    endif()
    if(IS_DIRECTORY "${path}")
      watch("${path}" "/*")
    endif()
    list(APPEND inputs "${path}")
    file(REAL_PATH "${path}" real)
    string(APPEND listing "${real}\n")
  endforeach()
  set(list_file "${CMAKE_CURRENT_BINARY_DIR}/inputs/${name}.txt")
  file(CONFIGURE OUTPUT "${list_file}" CONTENT "@listing@" @ONLY)
  set(${result} ${inputs} "${list_file}" PARENT_SCOPE)
endfunction()

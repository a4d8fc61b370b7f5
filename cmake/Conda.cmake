# Installs packages from conda-forge into a folder, with a conda client or else with py-rattler.
#
# As a script: cmake -DPREFIX=FOLDER -DPACKAGES="name==1.0;..." -P Conda.cmake

include_guard()

# Runs a command. If it fails, appends what it printed to `log` and leaves `succeeded` false.
macro(_penlight_attempt)
  execute_process(COMMAND ${ARGN} RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
  string(COMPARE EQUAL "${status}" 0 succeeded)
  if(NOT succeeded)
    string(APPEND log "  ${ARGV0} failed (${status}):\n  ${output}\n")
  endif()
endmacro()

macro(_penlight_install_with_client)
  find_program(PENLIGHT_CONDA NAMES micromamba mamba conda NO_CMAKE_FIND_ROOT_PATH)
  if(PENLIGHT_CONDA)
    _penlight_attempt(${PENLIGHT_CONDA} create --yes --quiet --override-channels
                      --channel conda-forge --prefix ${prefix} ${ARGN})
  else()
    string(APPEND log "  There is no conda client (micromamba, mamba or conda) on PATH.\n")
  endif()
endmacro()

macro(_penlight_install_with_rattler)
  set(python ${Python_EXECUTABLE})
  if(NOT python)
    find_program(host_python NAMES python3 python NO_CACHE NO_CMAKE_FIND_ROOT_PATH)
    set(python ${host_python})
  endif()
  if(python)
    cmake_path(REPLACE_FILENAME prefix py-rattler OUTPUT_VARIABLE rattler_folder)
    execute_process(COMMAND ${python} -c "import rattler" RESULT_VARIABLE missing ERROR_QUIET)
    if(missing AND NOT EXISTS ${rattler_folder}/rattler)
      _penlight_attempt(${python} -m pip install --quiet --target ${rattler_folder} py-rattler==0.28.0)
    endif()
    file(REMOVE_RECURSE ${prefix})
    _penlight_attempt(${python} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/install_with_rattler.py
                      --rattler ${rattler_folder} --prefix ${prefix} ${ARGN})
  else()
    string(APPEND log "  There is no Python on PATH, for py-rattler to stand in.\n")
  endif()
endmacro()

# penlight_conda_install(PREFIX FAILURE [--no-deps] PACKAGE...) replaces the folder PREFIX. It sets
# FAILURE to what went wrong, or to nothing.
function(penlight_conda_install prefix failure)
  set(log "")
  set(succeeded FALSE)
  file(REMOVE_RECURSE ${prefix})
  _penlight_install_with_client(${ARGN})
  if(NOT succeeded)
    _penlight_install_with_rattler(${ARGN})
  endif()
  if(succeeded)
    set(log "")
  endif()
  set(${failure} "${log}" PARENT_SCOPE)
endfunction()

if(CMAKE_SCRIPT_MODE_FILE STREQUAL CMAKE_CURRENT_LIST_FILE)
  penlight_conda_install(${PREFIX} failure ${PACKAGES})
  if(failure)
    message(FATAL_ERROR "Could not install packages from conda-forge.\n${failure}"
                        "Install micromamba, or Python 3.10 or later with pip, and try again.")
  endif()
endif()

# Only the loader's headers are needed: the plugin opens the loader at run time.
find_path(TENON_LEVEL_ZERO_INCLUDE_DIR level_zero/ze_api.h)
if(NOT TENON_LEVEL_ZERO_INCLUDE_DIR)
  tenon_summary("level_zero: left out, since Level Zero's headers (libze-dev) are missing")
  return()
endif()

if(NOT TENON_BUILD_TESTS)
  return()
endif()
set(with_simulator "${PROJECT_SOURCE_DIR}/scripts/with-npu-simulator.sh")
set(pytest "${TENON_PYTHON}" -m pytest -q --tb=short -p no:cacheprovider)
add_subdirectory(simulator)

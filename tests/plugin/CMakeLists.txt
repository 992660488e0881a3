# The plugins' test, on the host from the kernels' own source, and on a GPU if nvcc is found.
set(PLUGIN ${PROJECT_SOURCE_DIR}/kernels/plugin)

file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/launch_on_host.cpp "#include \"${PLUGIN}/launch.cu\"\n")
add_executable(plugin_test_host plugin_test.cpp ${PLUGIN}/plugins.cpp ${CMAKE_CURRENT_BINARY_DIR}/launch_on_host.cpp)
target_include_directories(plugin_test_host SYSTEM PRIVATE ${PROJECT_SOURCE_DIR}/tests/emulator ${TensorRT_INCLUDE_DIR})
target_compile_options(plugin_test_host PRIVATE -fno-strict-aliasing -Wno-unknown-pragmas)
add_test(NAME host COMMAND plugin_test_host)

if(TARGET siamfda_plugins)
  find_package(CUDAToolkit REQUIRED)
  add_executable(plugin_test_device plugin_test.cpp)
  target_include_directories(plugin_test_device SYSTEM PRIVATE ${TensorRT_INCLUDE_DIR})
  target_link_libraries(plugin_test_device PRIVATE siamfda_plugins CUDA::cudart_static)
  add_test(NAME device COMMAND plugin_test_device)
  set_tests_properties(device PROPERTIES SKIP_RETURN_CODE 77)
endif()

# The TensorRT plugin library. fda-export runs this; by hand:
#   cmake -S . -B build -DTensorRT_ROOT=/path/to/TensorRT && cmake --build build
# With -DSIAMFDA_TESTS=ON, `ctest --test-dir build` then runs the plugins' test.
cmake_minimum_required(VERSION 3.18)
project(siamfda_plugins LANGUAGES CXX)
option(SIAMFDA_TESTS "Build the plugins' test, which needs a checkout" OFF)

find_path(TensorRT_INCLUDE_DIR NvInferRuntime.h HINTS ${TensorRT_ROOT} ENV TensorRT_ROOT PATH_SUFFIXES include)
if(NOT TensorRT_INCLUDE_DIR)
  message(FATAL_ERROR "TensorRT's headers were not found; install libnvinfer-headers-dev, or clone "
                      "github.com/NVIDIA/TensorRT at your version's tag and set TensorRT_ROOT to it")
endif()

file(READ ${TensorRT_INCLUDE_DIR}/NvInferVersion.h version_header)
string(REGEX MATCH "define (NV_TENSORRT_MAJOR|TRT_MAJOR_ENTERPRISE) ([0-9]+)" _ "${version_header}")
file(WRITE ${CMAKE_BINARY_DIR}/tensorrt_major "${CMAKE_MATCH_2}")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
if(NOT CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES 75 86 90)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CUDA_STANDARD 17)
add_compile_options("$<$<COMPILE_LANG_AND_ID:CXX,GNU,Clang>:-Wall;-Wno-deprecated-declarations>")

include(CheckLanguage)
check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  enable_language(CUDA)
  add_library(siamfda_plugins SHARED kernels/plugin/launch.cu kernels/plugin/plugins.cpp)
  set_target_properties(siamfda_plugins PROPERTIES WINDOWS_EXPORT_ALL_SYMBOLS ON)
  target_include_directories(siamfda_plugins SYSTEM PRIVATE ${TensorRT_INCLUDE_DIR} ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
  install(TARGETS siamfda_plugins LIBRARY DESTINATION . RUNTIME DESTINATION .)
elseif(NOT SIAMFDA_TESTS)
  message(FATAL_ERROR "nvcc was not found; install the CUDA toolkit (12.9 or older for Pascal) and put it on PATH")
endif()

if(SIAMFDA_TESTS)
  enable_testing()
  add_subdirectory(tests/plugin)
endif()

# The C images that `./moc size` measures, for a Cortex-M33: one for each service that is added.
cmake_minimum_required(VERSION 3.19)

set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_C_COMPILER arm-none-eabi-gcc)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
set(CMAKE_C_FLAGS_INIT "-mcpu=cortex-m33 -mfloat-abi=soft -Os -Wall -Werror --specs=picolibc.specs")
project(size C)

set(MOC_RUST_TARGET thumbv8m.main-none-eabi CACHE STRING "")
set(MOC_SETTINGS "MOC_MPI_RANKS=2;MOC_MPI_ANNEX=3200;MOC_MPI_FRAMES=7680;MOC_MPI_CACHE=0" CACHE STRING "")
add_subdirectory(../../../mpi moc)

foreach(part start basic select values frames long_channels long_calls streams logs crashes mpi)
  add_executable(${part} image.c)
  target_compile_definitions(${part} PRIVATE PART=use_${part})
  target_link_libraries(${part} moc::mpi)
  target_link_options(${part} PRIVATE --oslib=semihost -Wl,-z,noexecstack -Wl,-Map=${part}.map
                      "-T${CMAKE_CURRENT_SOURCE_DIR}/../../../examples/cmake/memory.ld")
endforeach()

# FreeRTOS tasks on core 0 of the AN521, which talk to the Rust program in `peer` on core 1.
cmake_minimum_required(VERSION 3.19)

set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_C_COMPILER arm-none-eabi-gcc)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
set(CMAKE_C_FLAGS_INIT "-mcpu=cortex-m33 -mfloat-abi=soft -Os -Wall --specs=picolibc.specs")
project(tasks C)

set(FREERTOS "" CACHE PATH "Your copy of FreeRTOS-Kernel")
set(FREERTOS_PORT GCC_ARM_CM33_NTZ_NONSECURE CACHE STRING "")
set(FREERTOS_HEAP 4 CACHE STRING "")
add_library(freertos_config INTERFACE)
target_include_directories(freertos_config SYSTEM INTERFACE .)
add_subdirectory("${FREERTOS}" freertos)

# A step is the longest that one task's transfer holds up another.
set(STEP_BYTES 4096)
set(MOC_RUST_TARGET thumbv8m.main-none-eabi CACHE STRING "")
set(MOC_SETTINGS MOC_MPI_RANKS=2 MOC_MPI_ANNEX=2048 MOC_MPI_CACHE=0 MOC_MPI_STEP_BYTES=${STEP_BYTES}
    CACHE STRING "" FORCE)
add_subdirectory(../../mpi moc)

add_executable(tasks tasks.c services.c chip.c)
target_compile_definitions(tasks PRIVATE STEP_BYTES=${STEP_BYTES})
target_compile_options(tasks PRIVATE -Werror)
target_link_libraries(tasks moc::freertos freertos_kernel)
target_link_options(tasks PRIVATE --oslib=semihost --crt0=hosted -Wl,-z,noexecstack
                    "-T${CMAKE_CURRENT_SOURCE_DIR}/../cmake/memory.ld")

# Makes rank0.o and rank1.o, each of side.c and a private copy of the C library as firmware builds it.
cmake_minimum_required(VERSION 3.19)

set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
project(bench C)

set(MOC_RUST_TARGET riscv32imac-unknown-none-elf CACHE STRING "")
set(MOC_SETTINGS MOC_MPI_RANKS=2 MOC_MPI_CACHE=0 MOC_MPI_ANNEX=16384 MOC_MPI_FRAMES=8192
    CACHE STRING "" FORCE)
add_subdirectory(../../../mpi moc)

foreach(rank 0 1)
  add_executable(rank${rank} side.c)
  set_target_properties(rank${rank} PROPERTIES SUFFIX .o)
  target_compile_definitions(rank${rank} PRIVATE RANK=${rank} SIDE=side_${rank})
  target_compile_options(rank${rank} PRIVATE -O2 -Wall -Werror)
  target_link_libraries(rank${rank} moc::mpi)
  target_link_options(rank${rank} PRIVATE -r -nostdlib -T/dev/null -Wl,--no-gc-sections)
  add_custom_command(TARGET rank${rank} POST_BUILD
                     COMMAND "${CMAKE_OBJCOPY}" --keep-global-symbol=side_${rank} rank${rank}.o)
endforeach()

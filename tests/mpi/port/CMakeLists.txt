cmake_minimum_required(VERSION 3.19)
project(port C)

set(MOC_SETTINGS "MOC_MPI_ANNEX=512" CACHE STRING "" FORCE)
add_subdirectory(../../../mpi moc)
add_executable(port port.c)
target_link_libraries(port moc::mpi pthread dl)
add_executable(greeting greeting.c)
target_link_libraries(greeting moc::mpi pthread dl)

# An ordinary MPI project: nothing here names MOC. docs/mpi.md shows how to build it.
cmake_minimum_required(VERSION 3.16)
project(solve CXX)

find_package(MPI 3 REQUIRED)

add_executable(solve solve.cpp)
target_compile_features(solve PRIVATE cxx_std_17)
target_link_libraries(solve PRIVATE MPI::MPI_CXX)

enable_testing()
foreach(ranks 1 2 4)
  add_test(NAME solve-${ranks}
    COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:solve> 16)
  set_tests_properties(solve-${ranks} PROPERTIES
    PASS_REGULAR_EXPRESSION "solved by a world of ${ranks}," TIMEOUT 120)
endforeach()

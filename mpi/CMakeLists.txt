# Gives a CMake project the target moc::mpi: libmoc_mpi.a and its headers. It needs only Cargo.
# For Linux it also needs objcopy. The library defines only the functions of mpi.h and moc.h. It takes
# abort, strlen, the mem functions and arithmetic helpers from the program's own libraries.
cmake_minimum_required(VERSION 3.19)

set(MOC_RUST_TARGET "" CACHE STRING "Rust's name for the target, or nothing for this machine")
set(MOC_SETTINGS "" CACHE STRING "Table sizes, such as MOC_MPI_RANKS=2;MOC_MPI_REQUESTS=8")
set(MOC_OPT_LEVEL s CACHE STRING "Rust's optimisation level: s for size, 3 for speed")
find_program(MOC_CARGO cargo HINTS "$ENV{HOME}/.cargo/bin" REQUIRED NO_CMAKE_FIND_ROOT_PATH)

# With link-time optimisation the Rust code is one object, which exports only the C functions.
# Cargo's own archive would add Rust's memcpy and maths routines, and displace the C library's.
set(object "${CMAKE_CURRENT_BINARY_DIR}/moc_mpi.o")
add_custom_target(moc_mpi_object
  COMMAND "${CMAKE_COMMAND}" -E env ${MOC_SETTINGS} CARGO_PROFILE_RELEASE_LTO=true
          CARGO_PROFILE_RELEASE_CODEGEN_UNITS=1 CARGO_PROFILE_RELEASE_OPT_LEVEL=${MOC_OPT_LEVEL}
          "${MOC_CARGO}" rustc --quiet --release --lib --crate-type=staticlib
          "$<$<BOOL:${MOC_RUST_TARGET}>:--target=${MOC_RUST_TARGET}>"
          --manifest-path "${CMAKE_CURRENT_LIST_DIR}/Cargo.toml" --target-dir cargo
  COMMAND "${CMAKE_COMMAND}" "-DAR=${CMAKE_AR}" "-DOBJCOPY=${CMAKE_OBJCOPY}"
          "-DTARGET_NAME=${MOC_RUST_TARGET}"
          "-DARCHIVE=cargo/${MOC_RUST_TARGET}/release/libmoc_mpi.a"
          -P "${CMAKE_CURRENT_LIST_DIR}/extract-object.cmake"
  BYPRODUCTS "${object}"
  COMMAND_EXPAND_LISTS VERBATIM)

add_library(moc_mpi STATIC "${object}")
add_library(moc::mpi ALIAS moc_mpi)
add_dependencies(moc_mpi moc_mpi_object)
set_target_properties(moc_mpi PROPERTIES LINKER_LANGUAGE C)
target_include_directories(moc_mpi INTERFACE "${CMAKE_CURRENT_LIST_DIR}/include")

# moc::freertos adds the FreeRTOS port. It is compiled with the program, and so with its FreeRTOS.
add_library(moc_freertos INTERFACE)
add_library(moc::freertos ALIAS moc_freertos)
target_sources(moc_freertos INTERFACE "${CMAKE_CURRENT_LIST_DIR}/freertos/moc_freertos.c")
target_include_directories(moc_freertos INTERFACE "${CMAKE_CURRENT_LIST_DIR}/freertos")
target_link_libraries(moc_freertos INTERFACE moc_mpi)

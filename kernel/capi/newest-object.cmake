# Cargo names the object after a hash of the build's settings. This copies the one built last.
file(GLOB objects cargo/release/deps/moc_mpi-*.o cargo/*/release/deps/moc_mpi-*.o)
list(GET objects 0 newest)
foreach(object IN LISTS objects)
  if("${object}" IS_NEWER_THAN "${newest}")
    set(newest "${object}")
  endif()
endforeach()
configure_file("${newest}" moc_mpi.o COPYONLY)

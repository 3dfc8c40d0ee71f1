#include "check.h"

static void groups_alone_make_communicators(void)
{
    MPI_Group all, ours, theirs;
    MPI_Comm comm;
    MPI_Errhandler handler;
    int evens[1][3] = {{0, size - 1, 2}}, sum = 1, count;
    MPI_Comm_group(WORLD, &all);
    MPI_Group_range_incl(all, 1, evens, rank % 2 ? &theirs : &ours);
    MPI_Group_range_excl(all, 1, evens, rank % 2 ? &ours : &theirs);
    MPI_Comm_create_from_group(ours, "halves", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm);
    MPI_Comm_get_errhandler(comm, &handler);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm);
    CHECK(handler == MPI_ERRORS_RETURN && sum == (size + 1 - rank % 2) / 2);
    MPI_Comm_free(&comm);
    CHECK(MPI_Comm_create_from_group(theirs, "", MPI_INFO_NULL, handler, &comm) == MPI_ERR_GROUP);
    MPI_Intercomm_create_from_groups(ours, 0, rank < 2 ? theirs : MPI_GROUP_NULL, 0, "both",
                                     MPI_INFO_NULL, handler, &comm);
    MPI_Comm_remote_size(comm, &count);
    CHECK(count == size - sum && MPI_Barrier(comm) == MPI_SUCCESS);
    MPI_Comm_free(&comm);
}

static void a_duplicate_that_is_under_way_takes_a_handler(void)
{
    MPI_Comm comm;
    MPI_Request request;
    MPI_Comm_idup(WORLD, &comm, &request);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(MPI_Barrier(comm) == MPI_SUCCESS && MPI_Comm_rank(comm, NULL) == MPI_ERR_ARG);
}

static void an_added_error_is_removed_from_its_string_up(void)
{
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    for (int round = 0; round < 2000; round++) {
        int class, code, found;
        CHECK(MPI_Add_error_class(&class) == MPI_SUCCESS);
        MPI_Add_error_code(class, &code);
        MPI_Add_error_string(code, "own");
        CHECK(MPI_Remove_error_class(class) == MPI_ERR_ARG && MPI_Remove_error_code(code) == MPI_ERR_ARG);
        CHECK(!MPI_Remove_error_string(code) && MPI_Remove_error_class(code) == MPI_ERR_ARG);
        CHECK(!MPI_Remove_error_code(code) && !MPI_Remove_error_class(class));
        CHECK(MPI_Error_class(code, &found) == MPI_ERR_ARG);
    }
}

static void a_split_that_is_guided_to_shared_memory_gives_the_shared_ranks(void)
{
    MPI_Info info;
    MPI_Comm guided, shared;
    int likeness;
    MPI_Info_create(&info);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_HW_GUIDED, 0, info, &guided);
    CHECK(guided == MPI_COMM_NULL);
    MPI_Info_set(info, "mpi_hw_resource_type", "mpi_shared_memory");
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_HW_GUIDED, 0, info, &guided);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &shared);
    CHECK(!MPI_Comm_compare(guided, shared, &likeness) && likeness == MPI_CONGRUENT);
}

static void null_handles_have_names(void)
{
    char name[MPI_MAX_OBJECT_NAME];
    int len, commutes = 1;
    CHECK(!MPI_Comm_get_name(MPI_COMM_NULL, name, &len) && !strcmp(name, "MPI_COMM_NULL"));
    CHECK(!MPI_Type_get_name(MPI_DATATYPE_NULL, name, &len) && !strcmp(name, "MPI_DATATYPE_NULL"));
    CHECK(!MPI_Win_get_name(MPI_WIN_NULL, name, &len) && !strcmp(name, "MPI_WIN_NULL"));
    CHECK(!MPI_Op_commutative(MPI_REPLACE, &commutes) && !commutes);
}

void check(void)
{
    groups_alone_make_communicators();
    a_duplicate_that_is_under_way_takes_a_handler();
    an_added_error_is_removed_from_its_string_up();
    a_split_that_is_guided_to_shared_memory_gives_the_shared_ranks();
    null_handles_have_names();
}

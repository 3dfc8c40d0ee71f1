/* The C core, which logs and then crashes in the way that src/main.rs asks for. */
#include <assert.h>
#include <stdlib.h>

#include "../../../../mpi/check.h"

enum { PANIC, FAULT, ASSERT, ABORT, MISTAKE, ABORT_RUN, END };

int main(void)
{
    static const char too_long[MOC_LONGEST_RECORD + 1];
    moc_service log, orders;
    unsigned char order;
    CHECK(moc_start(NULL, MOC_NEVER) == 0);
    CHECK(moc_log_writer(&log, 64) == 0 && moc_channel_receiver(&orders, "orders", 1) == 0);
    CHECK(moc_log_write(&log, "from a task", 11) == 0);
    CHECK(moc_log_write(&log, too_long, sizeof too_long) == 0);
    CHECK(moc_log_interrupt_write(&log, "from a handler", 14) == 0);

    CHECK(moc_channel_receive(&orders, &order, 1, NULL, NULL, MOC_NEVER) == 0);
    if (order == PANIC)
        moc_report_panic(NULL, "worker.c", 42, "no such gain\xff");
    if (order == FAULT)
        moc_report_fault(NULL, "bus fault", 0x1234, 0x8200, 0x5678);
    if (order == ABORT)
        abort();
    if (order == MISTAKE)
        moc_channel_receive(&log, &order, 1, NULL, NULL, MOC_NEVER);
    if (order == ABORT_RUN)
        MPI_Abort(MPI_COMM_WORLD, 7);
#line 100 "worker.c"
    assert(order != ASSERT);
    return order != END;
}

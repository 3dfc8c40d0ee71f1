/* MOC under FreeRTOS: any task may call at any time, and sleeps while it waits.
 *
 * Any number of tasks may share a moc_service, and a handler may use the functions that have
 * `interrupt` in their names. A long receiver or a long server has one buffer, so give each to one
 * task. Tasks that share a listener or a subscriber take each event or value once between them; for
 * every task to get all, declare one each.
 *
 * A call holds the library's lock, but releases it while it sleeps and after each step. A step is
 * at most MOC_MPI_STEP_BYTES of copying, and an eighth more to keep other transfers going. So a
 * task waits for a lower one's transfer for one step, and the message that it waits for then moves
 * first.
 *
 * - A ring wakes every task that sleeps in the library, and each checks for itself.
 * - A waiting task carries on any transfer that is under way, at its own priority.
 * - A DMA transfer is not interrupted, so the engine's `longest` is a step too.
 * - MPI_Pack, MPI_Unpack, MPI_Reduce_local, and the copies that buffered sends and
 *   MPI_Sendrecv_replace make, hold the lock to their end. So do the program's callbacks, which
 *   therefore must not wait for another task, except inside a call of MPI.
 * - Reductions that run at the same time share the workspace. One that finds no room takes
 *   MOC_MPI_SCRATCH_BYTES of its task's stack.
 * - Do not delete or suspend a task that is inside a call.
 *
 * The scheduler's tick may have 16, 32 or 64 bits, and no wrap is missed however long the program
 * goes without a call. Static allocation alone is enough. With configUSE_PREEMPTION off, a ring
 * makes a task ready and leaves the running one in place. */
#ifndef MOC_FREERTOS_H
#define MOC_FREERTOS_H

#include "moc.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Takes the place of moc_start, in a task. `chip` needs only its ranks, its memory and `ring`, and
 * on any core but a Cortex-M `mask` and `unmask`. Its clock becomes the scheduler's tick, unless it
 * has one. The doorbell's handler calls moc_wake, so its priority has to allow FromISR calls. */
int moc_freertos_start(const moc_hal *chip, uint64_t microseconds);

#ifdef __cplusplus
}
#endif

#endif

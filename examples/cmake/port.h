#include <moc.h>

/* Starts the clock and the other core, and describes the chip. */
moc_hal start_chip(void);

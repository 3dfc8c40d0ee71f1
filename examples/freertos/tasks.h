/* What the tasks of both files share. */
#include <stdio.h>
#include <stdlib.h>

#include "FreeRTOS.h"
#include "task.h"

enum { WORKERS = 3, LOW = 1, MIDDLE = 2, HIGH = 4, MAIN = 5, STACK_WORDS = 2048 };

#define CHECK(claim) ((claim) ? (void)0 : (printf("line %d: not so: %s\n", __LINE__, #claim), exit(1)))

void start(TaskFunction_t task, uintptr_t argument, UBaseType_t priority, TaskHandle_t *handle);

/* A task ends with `end`, and the main one waits for so many with `join`. */
void end(void);
void join(int tasks);

void tasks_share_channels_and_calls(void);
void sample_at_tick(void);

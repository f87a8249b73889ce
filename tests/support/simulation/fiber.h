/* A function that can pause in the middle, as a task does when it blocks inside an operator. */
#ifndef TESTS_SUPPORT_SIMULATION_FIBER_H
#define TESTS_SUPPORT_SIMULATION_FIBER_H

#include <stdbool.h>

struct fiber;

struct fiber *fiber_new(void (*function)(void *context), void *context);

/* Its function must have returned, or never have been resumed. */
void fiber_free(struct fiber *fiber);

/* Runs it until it yields or returns. Not from within a fiber. */
void fiber_resume(struct fiber *fiber);
void fiber_yield(struct fiber *fiber);
bool fiber_has_returned(const struct fiber *fiber);

#endif

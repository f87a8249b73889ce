/* Tells which operator takes new memory, however it allocates, by the page faults of the thread while it
 * runs. That costs a system call for each callback, so it is on only while someone needs to know. There is
 * one meter for the process. */
#ifndef ENGINE_OPERATOR_METER_H
#define ENGINE_OPERATOR_METER_H

#include "engine/base/common.h"

#define METER_NOBODY UINT32_MAX

/* ---- On a task's thread ---- */

void meter_attach_thread(uint32_t stage);
void meter_detach_thread(void);

/* This operator of the plan, or METER_NOBODY, runs from now on. */
void meter_switch(uint32_t operator_index);

/* ---- On one other thread ---- */

void meter_turn(bool is_on);

/* Charges the operators that have stayed in one callback since the last call. */
void meter_charge_long_callbacks(void);

/* What the operator has touched for the first time while the meter was on. */
uint64_t meter_bytes(uint32_t operator_index);

/* The stage of the thread that has touched the most in its life, or METER_NOBODY. */
uint32_t meter_hungriest_stage(void);

#endif

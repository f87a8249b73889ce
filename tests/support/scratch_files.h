/* Files in one folder, as a test writes them while a topology runs. Each call fails the test if it fails. */
#ifndef TESTS_SUPPORT_SCRATCH_FILES_H
#define TESTS_SUPPORT_SCRATCH_FILES_H

#include "engine/base/buffer.h"
#include "tests/support/harness.h"

/* Makes a new scratch folder the one that names are relative to. */
void scratch_begin(void);

/* These last until the next call but one. */
const char *scratch_path(const char *name);
const char *scratch_read(const char *name); /* empty if there is no such file */

void scratch_append(const char *name, const char *format, ...) PRINTF_LIKE(2);
void scratch_overwrite(const char *name, const char *format, ...) PRINTF_LIKE(2); /* in place */
void scratch_replace(const char *name, const char *format, ...) PRINTF_LIKE(2);   /* by a rename */
void scratch_rename(const char *from, const char *to);
void scratch_remove(const char *name);
void scratch_set_time(const char *name, int64_t seconds);

/* Starts a topology there, on three workers and with checkpoints. It may restart 50 times. */
struct simulation *scratch_simulate(uint64_t seed, const char *format, ...) PRINTF_LIKE(2);

/* Stops an endless one, which must not have failed. */
const struct outcome *scratch_stop(struct simulation *simulation);

/* Fails the test unless the two have the same lines, in any order. */
void assert_same_lines(const char *found, const char *expected, const char *what);

#endif

/*
 * spate_test.h: runs one spout or bolt as the engine would, on a clock that the test moves.
 *
 *     spate_test *test = spate_test_new(&spate_operator_count, &(spate_test_setup){.key = "word"});
 *     spate_test_feed(test, "word: tide");
 *     SPATE_EXPECT_ROW(test, "word: tide, n: 1");
 *     spate_test_free(test);
 *
 * Link with `pkg-config --libs spate-test`. Rows are written as the inside of a YAML map; a plain `null` is a
 * null. The functions that return int return SPATE_OK or SPATE_FAILED. A failure, the operator's or a mistake
 * in the test, is kept until spate_test_restore, and fails every expectation but SPATE_EXPECT_ERROR.
 */
#ifndef SPATE_TEST_H
#define SPATE_TEST_H

#include "spate.h"

SPATE_BEGIN_DECLARATIONS

/* The clock at first: 2020-01-01T00:00:00Z. */
#define SPATE_TEST_START (1577836800 * SPATE_SECOND)

typedef struct spate_test spate_test;

typedef struct spate_test_input {
    const char *fields;
    const char *key;
    const char *grouping; /* such as "all" */
} spate_test_input;

/* Every member is optional. Values are written as in a topology file, without their outer brackets. */
typedef struct spate_test_setup {
    const char *with;                /* "limit: 3, ttl: 1m" */
    const char *key;                 /* "ward, bed" */
    const char *fields;              /* of a bolt's input; the descriptor's `inputs` if left out */
    bool has_event_time;             /* whether a bolt's inputs have it */
    const char *time;                /* a spout's: "field: at, lag: 2s" */
    spate_test_input more_inputs[3]; /* numbered from 1 */
} spate_test_setup;

/* Plans and prepares the operator. Never NULL: if that fails, spate_test_error says why. `setup` may be NULL.
 */
spate_test *spate_test_new(const spate_operator *descriptor, const spate_test_setup *setup);
void spate_test_free(spate_test *test);

/* NULL unless something has failed. */
const char *spate_test_error(const spate_test *test);

/* ---- Rows and time ---- */

/* Gives a bolt one row, in which the fields that are left out are null. Its event time is that of the row
 * before, or the watermark if that is later. */
int spate_test_feed(spate_test *test, const char *format, ...) SPATE_PRINTF(2);

/* The same with an event time. One below the watermark makes the row late. */
int spate_test_feed_at(spate_test *test, int64_t time, const char *format, ...) SPATE_PRINTF(3);

/* Gives a bolt up to SPATE_BATCH_ROWS rows as one batch. The list ends with NULL. */
int spate_test_feed_batch(spate_test *test, const char *const *rows);

/* Later rows come by this input. */
int spate_test_use_input(spate_test *test, uint32_t input);
int spate_test_watermark(spate_test *test, int64_t time);

/* Moves the clock on, and runs ticks and processing-time timers as each falls due. */
int spate_test_wait(spate_test *test, int64_t duration_ns);

/* Calls a spout until it has emitted this many rows. It may also return SPATE_WAIT or SPATE_END. */
int spate_test_pull(spate_test *test, uint32_t rows);

/* Ends the input: event-time timers fire, and then come `flush` and `finish`. */
int spate_test_finish(spate_test *test);

/* ---- Checkpoints ---- */

/* Takes a checkpoint and commits it. */
int spate_test_checkpoint(spate_test *test);

/* Ends the task, and starts another from the latest checkpoint, if there is one. Rows not yet read are kept.
 */
int spate_test_restore(spate_test *test);

/* The same with another version of the operator, to try its `migrate`. */
int spate_test_upgrade(spate_test *test, const spate_operator *descriptor);

/* ---- Results. A stream is named as in a topology, "rejected" too; NULL is the default one. ---- */

/* Takes the oldest row, for spate_get_int and the like, or returns NULL. It lasts until the next is taken. */
const spate_tuple *spate_test_next(spate_test *test, const char *stream);

/* A counter or a gauge of the present task; 0 if it has none of that name. */
double spate_test_metric(const spate_test *test, const char *name);

/* How many keys take up memory, and how many bytes they do. */
size_t spate_test_key_count(const spate_test *test);
size_t spate_test_state_bytes(const spate_test *test);

/* These return NULL if things are as expected, and else say how they differ. The first takes the oldest row
 * and compares the fields that `expected` names; if that is NULL, it expects no row. */
const char *spate_test_check_row(spate_test *test, const char *stream, const char *expected);
const char *spate_test_check_error(spate_test *test, const char *part);

/* Unless `problem` is NULL, prints it and ends the program with status 1. */
void spate_test_report(const char *file, int line, const char *problem);

#define SPATE_EXPECT_(problem) spate_test_report(__FILE__, __LINE__, problem)
#define SPATE_EXPECT(condition) SPATE_EXPECT_((condition) ? NULL : "expected " #condition)
#define SPATE_EXPECT_ROW(test, row) SPATE_EXPECT_(spate_test_check_row(test, NULL, row))
#define SPATE_EXPECT_NO_ROW(test) SPATE_EXPECT_(spate_test_check_row(test, NULL, NULL))
#define SPATE_EXPECT_ROW_ON(test, stream, row) SPATE_EXPECT_(spate_test_check_row(test, stream, row))
#define SPATE_EXPECT_ERROR(test, part) SPATE_EXPECT_(spate_test_check_error(test, part))

/* Declares the descriptor of an operator from another file, as spate_operator_NAME. */
#define SPATE_EXTERN_OPERATOR(name) SPATE_EXTERN_ const spate_operator spate_operator_##name

#ifdef __cplusplus
#define SPATE_EXTERN_ extern "C"
#else
#define SPATE_EXTERN_ extern
#endif

SPATE_END_DECLARATIONS
#endif

/* What the files that implement spate_test.h share. The operator runs in a real chain, of which it is the
 * only member; the harness stands in for the task around it. */
#ifndef TESTING_INTERNAL_H
#define TESTING_INTERNAL_H

#include <spate_test.h>

#include "engine/operator/instance.h"

struct emitted {
    uint32_t stream;
    uint32_t next_row;
    spate_batch *batch;
};

/* The latest checkpoint. */
struct saved {
    uint32_t barrier; /* 0 if there is none */
    uint32_t attempt;
    int64_t watermark;
    Spate__StateShape shape;
    struct snapshot_piece **segments; /* each with all of its bytes, oldest first */
    uint32_t segment_count;
    struct buffer open_segment;
};

struct spate_test {
    spate_test_setup setup;
    struct arena arena;
    struct plan *plan;
    struct plan alone; /* the plan, with the operator in a stage of its own */
    struct chain *chain;
    struct error error;
    struct buffer report;

    uint32_t attempt;
    uint32_t input;
    int64_t now_ns, watermark, event_time;
    bool has_finished;
    struct saved saved;

    struct emitted *emitted;
    uint32_t emitted_count;
    spate_tuple taken;
};

static inline spate_task *tested_task(const spate_test *test)
{
    return &test->chain->members[0];
}

/* plan.c. Sets `plan` and `alone`. */
int test_plan(spate_test *test, const spate_operator *descriptor) MUST_CHECK;

/* harness.c. The first keeps the chain's error, if it has one, and returns SPATE_OK or SPATE_FAILED. */
int test_status(spate_test *test);
int test_fail(spate_test *test, const char *format, ...) PRINTF_LIKE(2);
int test_check_running(spate_test *test) MUST_CHECK;

/* checkpoint.c */
void test_take_piece(void *context, struct snapshot_piece *piece);
int test_prepare(spate_test *test);
void saved_fini(struct saved *saved);

/* rows.c. Adds a row to the batch, and marks in `is_named`, unless that is NULL, the fields that it names. */
int test_parse_row(const char *text, const spate_schema *schema, spate_batch *batch, bool *is_named,
                   struct error *error) MUST_CHECK;

#endif

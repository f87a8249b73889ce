/* Rescales and kills for the tests of combining, whose topologies have operators `rows`, `relay` and `bolt`.
 */
#ifndef TESTS_SUPPORT_SHAKING_H
#define TESTS_SUPPORT_SHAKING_H

#include "engine/base/buffer.h"
#include "tests/support/harness.h"

/* The start of a format, which goes on with more of the fields. Some of the rows are late. */
#define SHAKING_ROWS                                            \
    "checkpoint: 20ms\n"                                        \
    "restart: {limit: 100, backoff: 10ms, max_backoff: 10ms}\n" \
    "operators:\n"                                              \
    "  rows:\n"                                                 \
    "    use: generate\n"                                       \
    "    time: {field: t, lag: 300ms}\n"                        \
    "    with:\n"                                               \
    "      count: 6000\n"                                       \
    "      rate: 30000\n"                                       \
    "      splits: 4\n"                                         \
    "      fields:\n"                                           \
    "        t: from_epoch_ms(n - n * n * 7 %% 353 - 1000)\n"

struct simulation *shaking_begin(const char *topology, uint64_t seed);

/* Shakes it for about 100 ms of fake time, and finishes it. Returns how many rescales took place. */
int shaking_check(struct simulation *simulation, uint64_t seed, const char *expected);

/* The last line of the output, as a recovery may repeat it, and the counts of `bolt`. */
void shaking_describe(struct buffer *text, const struct outcome *outcome);

/* For `on_event`. */
void fail_if_partial_is_blamed(void *context, const struct job_event *event);

#endif

/* What a script says besides its tuples: lines for the log, within a limit, and metrics. Zero is valid, once
 * `task` is set. */
#ifndef OPERATORS_SHELL_JOURNAL_H
#define OPERATORS_SHELL_JOURNAL_H

#include <spate.h>

#include "engine/base/common.h"

enum {
    JOURNAL_LINE_BYTES = 800, /* the rest of a line is cut off */
    JOURNAL_BURST_LINES = 500,
    JOURNAL_LINES_PER_SECOND = 50,
    JOURNAL_MAX_METRICS = SPATE_MAX_METRICS - 1, /* the last is JOURNAL_RESTARTS_METRIC */
};

#define JOURNAL_RESTARTS_METRIC "script_restarts"

struct journal {
    spate_task *task;
    int64_t paid_until_ns, told_of_loss_ns;
    uint64_t dropped_lines;
    char open_line[JOURNAL_LINE_BYTES + 1]; /* of standard error; one byte more shows that it is too long */
    size_t open_size;
    char complaint[JOURNAL_LINE_BYTES + 1]; /* the line most likely to explain a failure, or "" */

    struct {
        char name[SPATE_MAX_METRIC_NAME_BYTES + 1];
        bool is_gauge;
    } metrics[JOURNAL_MAX_METRICS];
    uint32_t metric_count;
    bool has_refused_metric;
};

/* Text of any number of lines. The second may also become the complaint. */
void journal_log(struct journal *journal, const char *level, spate_string text);
void journal_error(struct journal *journal, spate_string text);

/* Bytes of standard error, as they come. */
void journal_take(struct journal *journal, spate_string bytes);

/* Logs an unfinished line, and how many were dropped. */
void journal_flush(struct journal *journal);

/* `amount` is JSON. */
void journal_metric(struct journal *journal, spate_string name, spate_string amount);

#endif

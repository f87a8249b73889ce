/* The router's view of one exit: a channel to each task of the consumer, and the rows that wait for them. */
#ifndef ENGINE_TASK_EDGE_H
#define ENGINE_TASK_EDGE_H

#include <stdatomic.h>

#include "engine/task/task.h"

struct channel {
    uint32_t task;
    bool is_local;
    uint64_t sent_bytes, byte_limit;
    uint32_t sent_batches, batch_limit;
    uint32_t window;
    uint64_t assigned_rows; /* what `partial-key` balances */
    /* Its unsent share of the edge's first batch: positions in the edge's `order`. */
    uint32_t next, end;
};

/* Rows, if there is a batch, or else a punctuation. */
struct waiting {
    struct waiting *next;
    spate_batch *batch;
    spate_column *targets;
    enum message_kind kind;
    uint32_t id;
    int64_t value;
};

struct edge {
    const struct plan_input *input;
    uint32_t operator_index, input_index;
    uint32_t stage;
    struct channel *channels;
    uint32_t channel_count;
    uint16_t *channel_of_group;

    struct waiting *first, *last;
    bool first_is_dealt;
    uint16_t *order;    /* the first batch's rows, sorted by channel */
    bool is_in_order;   /* `order` is unused, as position and row are the same */
    uint32_t next_row;  /* for groupings that may send any row anywhere */
    uint32_t next_turn; /* likewise */

    /* What a channel that opens now must be told first. */
    int64_t sent_watermark;
    bool sent_idle, sent_end;
    struct table_news sent_table;
    bool sent_whole_table; /* at any time since the last HOLD */

    double recent_bytes, new_bytes;

    /* How long rows have waited for credit. While some do it is negative: that total, less the wall clock at
     * the start of the wait. So another thread can read both at once. */
    _Atomic int64_t blocked_ns;
};

/* Working memory for dealing, which a router's edges share. */
struct dealer {
    struct key_space space;
    struct key_batch *keys;
};

static inline bool grouping_is_free(enum grouping grouping)
{
    return grouping == GROUPING_SHUFFLE || grouping == GROUPING_LOCAL;
}

/* Shares out the listed rows of the first batch, all of them if `rows` is NULL, among the channels. */
void edge_deal(struct edge *edge, struct dealer *dealer, const uint16_t *rows, uint32_t count);

/* Lists the rows that were dealt but not sent, in their order, and returns how many they are. */
uint32_t edge_unsent_rows(const struct edge *edge, uint16_t *rows);

#endif

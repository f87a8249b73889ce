/* What tasks send each other, and the orders that they get. Between two tasks, messages keep their order,
 * except that those along different channels may pass each other. */
#ifndef ENGINE_TASK_MESSAGE_H
#define ENGINE_TASK_MESSAGE_H

#include <spate.h>

#include "engine/base/buffer.h"
#include "proto/runner.pb-c.h"

/* The numbers go over the network. */
enum message_kind {
    /* Along a channel: rows, and the punctuations that keep their place among them. */
    MESSAGE_ROWS = 0,      /* `value` is their cost in credit */
    MESSAGE_WATERMARK = 1, /* `value`; `id` is 1 if the sender is idle, and is not to be waited for */
    MESSAGE_BARRIER = 2,   /* `id`; `value` holds its barrier_flags */
    MESSAGE_COMMAND = 3,   /* the command tuple of step `id`: later rows follow the new routing table */
    MESSAGE_DRAIN = 4,     /* asks for DRAINED once everything before it has been consumed */
    MESSAGE_END = 5,       /* no more rows; other punctuations may follow */
    MESSAGE_CLOSE = 6,     /* the sender has retired */
    MESSAGE_HOLD = 7,  /* takes back the sender's watermark, as far as the receiver has not yet followed it */
    MESSAGE_TABLE = 8, /* as in spate_report_table: `value` is the edition, and `id` is 1 if it is whole */
    /* Against a channel. */
    MESSAGE_CREDIT = 9, /* may send up to `value` bytes and `id` batches in all; the window is `window` */
    MESSAGE_DRAINED = 10,
    /* Between the two tasks of step `id`. `value` is a watermark. */
    MESSAGE_READY = 11,
    MESSAGE_STATE_PART = 12,
    MESSAGE_STATE_END = 13,
    MESSAGE_WANT_PREVIEW = 14,
    MESSAGE_PREVIEW_END = 15, /* after its STATE_PARTs */
    /* From the runner; never sent. */
    MESSAGE_ORDER = 16,
};

/* The watermark of a spout's task that has no rows left, but may yet be given splits. */
#define WATERMARK_EXHAUSTED INT64_MAX

enum barrier_flags {
    BARRIER_SUSPENDS = 1 << 0,
    BARRIER_SAVES = 1 << 1,
};

/* One step of a handoff. */
struct step {
    uint32_t id;
    uint32_t stage;
    uint32_t from_task;
    uint32_t to_task;
    bool to_is_new;
    bool to_is_local;
    bool from_retires;
    uint32_t group_count;
    uint32_t *groups;
};

struct order {
    Spate__Order__Kind kind;
    struct step step; /* owns its groups */
    uint32_t barrier;
    uint32_t barrier_flags;
    Spate__Order *set; /* owned; the whole of a SET or a NOTIFY */
};

struct message {
    struct message *next;
    enum message_kind kind;
    /* A channel is named by its two tasks and by which of the receiving operator's inputs it feeds. */
    uint32_t from_task;
    uint32_t to_task;
    uint32_t input;
    uint32_t id;
    uint32_t window;
    int64_t value;
    /* Of rows. The receiver's host sets it to its `steady_ns` less its `blocked_ns`, a clock that stands
     * still while the task waits for later stages. */
    int64_t arrived_ns;
    int64_t round_trip_ns; /* of the link that it came over, without queues; 0 for none, or if unknown */
    /* Owned, and set by kind. */
    spate_batch *batch;
    struct buffer bytes;
    struct order *order;
};

static inline bool message_is_along_channel(const struct message *message)
{
    return message->kind <= MESSAGE_TABLE;
}

/* A copy of `content` on the heap, which takes over what that points to. */
struct message *message_new(const struct message *content);
void message_free(struct message *message);

/* Zero is a valid empty queue. */
struct message_queue {
    struct message *first;
    struct message *last;
};

void queue_push(struct message_queue *queue, struct message *message);
struct message *queue_pop(struct message_queue *queue);

/* Moves all of `front` to before the queue's own messages. */
void queue_move_to_front(struct message_queue *queue, struct message_queue *front);
void queue_clear(struct message_queue *queue);

#endif

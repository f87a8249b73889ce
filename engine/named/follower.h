/* Joins a stream and reads its elements in order, with several requests in flight. It never blocks: pump its
 * consumer whenever it says to wait. */
#ifndef ENGINE_NAMED_FOLLOWER_H
#define ENGINE_NAMED_FOLLOWER_H

#include "engine/named/bounds.h"
#include "engine/named/consumer.h"

enum {
    FOLLOWER_WINDOW = 256
};

enum follow_start {
    FOLLOW_FROM_OLDEST,
    FOLLOW_FROM_LATEST,
    FOLLOW_FROM_NUMBER,
};

#define JOIN_CHOICES "manifest|probe"
enum join_method {
    JOIN_BY_MANIFEST, /* and by probing if none comes */
    JOIN_BY_PROBING,
};

/* Set the first part, which is borrowed, and zero the rest. */
struct follower {
    struct consumer *consumer;
    const struct formula *stream;
    enum join_method method;
    enum follow_start start; /* FOLLOW_FROM_NUMBER once an element has come */
    uint64_t next;           /* with FOLLOW_FROM_NUMBER */
    uint64_t count;          /* the most elements to read */
    bool ends_at_latest;     /* as found when it joins */

    bool has_joined;
    uint64_t found_next, end, asked;
    uint32_t window;
    struct ask join_ask, asks[FOLLOWER_WINDOW];
    struct prober prober;
    int64_t probe_sent_ns, slowest_probe_ns;
    struct buffer name;
};

enum follow_event {
    FOLLOW_WAIT,
    FOLLOW_ELEMENT, /* number `next` - 1. The answer is its value, or REFUSAL_FAILED */
    FOLLOW_REFUSED, /* another call tries again */
    FOLLOW_END,
};

/* The answer lasts until the next call. */
enum follow_event follower_next(struct follower *follower, const struct answer **answer);
void follower_fini(struct follower *follower);

/* Reads `start`, `latest` or a number. */
bool follow_start_parse(const char *text, enum follow_start *start, uint64_t *number) MUST_CHECK;

#endif

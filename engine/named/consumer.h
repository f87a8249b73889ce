/* Asks a node for names over one connection. It sends Interests again before they expire, waits out a busy
 * node, checks signatures, signs what is private and opens what is sealed. Only consumer_pump can block. */
#ifndef ENGINE_NAMED_CONSUMER_H
#define ENGINE_NAMED_CONSUMER_H

#include "engine/named/retrieval.h"
#include "engine/named/secrecy.h"
#include "engine/ndn/link.h"

enum {
    CONSUMER_MAX_KEYS = 4096 /* of nodes, that certificates have vouched for */
};

/* One request. Zero is valid, and it may be used again. */
struct ask {
    enum {
        ASK_IDLE,
        ASK_SENT,
        ASK_AWAITS_KEY,
        ASK_DONE
    } state;
    struct retrieval retrieval; /* with the answer */
    struct buffer name;
    int64_t deadline_ns, resend_ns; /* by clock_steady_ns */
    bool was_busy;
    struct ask *next, **back;
};

/* Set the first part, which is borrowed, and zero the rest. */
struct consumer {
    struct address address;
    const struct ndn_identity *identity; /* or NULL */
    const struct ndn_key *trusted;       /* without any, signatures are not checked */
    size_t trusted_count;

    bool is_connected;
    struct ndn_link link;
    struct ask *asks, **last;
    struct ask certificate_ask, key_ask;
    struct ndn_key *vouched;
    size_t vouched_count;
    struct buffer grant_name;
    struct grant grant;
};

/* Cancel its asks first. */
void consumer_fini(struct consumer *consumer);

/* At the deadline, which may be NEVER_NS, the answer is REFUSAL_TIMEOUT. */
void consumer_ask(struct consumer *consumer, struct ask *ask, spate_string name, int64_t deadline_ns);
void consumer_cancel(struct consumer *consumer, struct ask *ask); /* and releases it */

/* Sends and receives, waiting that long at most for something to come. If the connection fails, every ask
 * ends with REFUSAL_UNREACHABLE, and the next one connects again. */
void consumer_pump(struct consumer *consumer, int wait_ms);

/* For a caller that waits by itself: what for, or -1; and for how long at most. */
int consumer_descriptor(const struct consumer *consumer);
int64_t consumer_patience_ns(const struct consumer *consumer);

/* Asks and waits. */
struct answer *consumer_fetch(struct consumer *consumer, struct ask *ask, spate_string name,
                              int64_t deadline_ns);

#endif

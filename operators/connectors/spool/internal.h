/* The spool, as its task sees it. Only operators/connectors/spool includes this. */
#ifndef OPERATORS_CONNECTORS_SPOOL_INTERNAL_H
#define OPERATORS_CONNECTORS_SPOOL_INTERNAL_H

#include <pthread.h>

#include "operators/connectors/common/outage.h"
#include "operators/connectors/spool/folder.h"
#include "operators/connectors/spool/segment.h"
#include "operators/connectors/spool/spool.h"

enum {
    SPOOL_MAX_LINES = 8, /* for the log, between two turns of the task */
    SPOOL_MAX_COUNTERS = 16,
};

enum spool_link {
    LINK_UNUSED,
    LINK_CONNECTING,
    LINK_UP,
    LINK_DOWN,
};

/* What receivers have left for the task. */
struct spool_news {
    bool has_any;
    enum spool_link link;
    char *outage; /* the latest reason since the last turn, or NULL */
    char *lines[SPOOL_MAX_LINES];
    uint32_t line_count;
    struct spool_counter {
        const char *name;
        int64_t amount;
    } counters[SPOOL_MAX_COUNTERS];
    char *failure;
    bool is_failure_final;
};

struct spool {
    spate_task *task;
    const struct payload_options *options;
    uint64_t capacity;
    struct spool_folder folder; /* its head is the task's alone, but for `identity` */
    int wake_descriptor, closing_descriptor;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct spool_segment *segments; /* never none; the last is being written */
    size_t segment_count;
    uint64_t bytes;    /* in the segments, or on their way there */
    uint64_t appended; /* the number of the next message */
    uint64_t synced;   /* those before this one are on disk */
    struct buffer pending;
    double rows_per_message;
    bool is_closing, is_broken;
    struct spool_news news;

    /* The thread that sets this has the rest to itself. */
    bool is_syncing;
    int descriptor; /* of the last segment */
    struct buffer writing;
};

/* spool.c. All are for the task's thread. Free the spool even if it did not open. */
int spool_open(spate_task *task, const char *path, uint64_t capacity, const struct payload_options *options,
               struct spool **result) MUST_CHECK;
void spool_begin_closing(struct spool *spool);
void spool_free(struct spool *spool);

/* Lets go of the messages before this one. */
int spool_release(struct spool *spool, uint64_t number) MUST_CHECK;

/* news.c. The first two need the lock. */
void spool_wake_task(struct spool *spool);
void spool_break(struct spool *spool, const char *failure, bool is_final);

/* Passes the news on to the task, and so may fail it. */
int spool_deliver_news(struct spool *spool, struct outage *outage) MUST_CHECK;
void spool_news_fini(struct spool_news *news);

#endif

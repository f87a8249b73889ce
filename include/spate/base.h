/* Limits, results and handles. Part of spate.h. */
#ifndef SPATE_BASE_H
#define SPATE_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define SPATE_BEGIN_DECLARATIONS                       \
    _Pragma("GCC visibility push(default)") extern "C" \
    {
#define SPATE_END_DECLARATIONS \
    }                          \
    _Pragma("GCC visibility pop")
#else
#define SPATE_BEGIN_DECLARATIONS _Pragma("GCC visibility push(default)")
#define SPATE_END_DECLARATIONS _Pragma("GCC visibility pop")
#endif

#define SPATE_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

#define SPATE_ABI_VERSION 1

/* Times and durations are in nanoseconds. */
#define SPATE_MILLISECOND INT64_C(1000000)
#define SPATE_SECOND (1000 * SPATE_MILLISECOND)
#define SPATE_MINUTE (60 * SPATE_SECOND)
#define SPATE_HOUR (60 * SPATE_MINUTE)
#define SPATE_DAY (24 * SPATE_HOUR)

enum {
    SPATE_BATCH_ROWS = 2048,          /* no batch has more rows */
    SPATE_BATCH_BYTES = 256 << 10,    /* emit a batch once its text passes this */
    SPATE_MAX_VALUE_BYTES = 16 << 20, /* one string, bytes or json value */
    SPATE_MAX_FIELDS = 1024,          /* of one stream */
    SPATE_MAX_STATE_BYTES = 64 << 10, /* the fixed part of one key's state */
    SPATE_MAX_PENDING = 1 << 18,      /* ids of one task that wait for `ack` */
    SPATE_PADDING = 64,               /* bytes that may be read and written past a column's capacity */
    SPATE_MAX_METRICS = 32,           /* of one operator */
    SPATE_MAX_METRIC_NAME_BYTES = 48,
    SPATE_DEFAULT_STREAM = 0,
};

enum {
    SPATE_OK = 0,
    SPATE_FAILED = -1,
    SPATE_WAIT = 1, /* from next_tuple: nothing to emit now */
    SPATE_END = 2,  /* from next_tuple: every open split is exhausted */
};

typedef struct spate_task spate_task;   /* one running copy of an operator */
typedef struct spate_row spate_row;     /* an output row being written */
typedef struct spate_split spate_split; /* a part of a spout's input, such as a file or a partition */
typedef struct spate_plan spate_plan;   /* an operator being checked against its topology */
typedef struct spate_node spate_node;   /* a value in the topology file */

#endif

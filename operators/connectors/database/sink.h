/* What the database sinks share: each commit of pending rows is one transaction, which also moves the markers
 * of their lanes. So it can be tried again at any point, and also when nobody knows whether it went through.
 */
#ifndef OPERATORS_CONNECTORS_DATABASE_SINK_H
#define OPERATORS_CONNECTORS_DATABASE_SINK_H

#include "operators/connectors/common/outage.h"
#include "operators/connectors/common/pending.h"
#include "operators/connectors/database/table.h"

/* The number is the version of its format. */
#define MARKER_TABLE "spate_markers_1"
#define MARKER_DEFINITION                                                                       \
    " (run bigint NOT NULL, sink text NOT NULL, lane bigint NOT NULL, attempt bigint NOT NULL," \
    " written bigint NOT NULL, updated timestamp with time zone NOT NULL, PRIMARY KEY (run, sink, lane))"

/* All but the first leave a message in the sink's `error`. */
enum database_result {
    DATABASE_OK,
    DATABASE_AWAY,    /* worth trying again, on a new connection */
    DATABASE_REFUSED, /* because of one of the rows */
    DATABASE_BROKEN,  /* a person must mend it, or the task has failed already */
};

/* How many records of a lane the database has. */
struct marker {
    uint64_t run, lane;
    uint64_t attempt; /* this task's, or 0 for another run */
    uint64_t written;
};

struct database_sink;

struct database_driver {
    /* Also creates the tables that are missing, and checks that the rows fit. `disconnect` follows even a
     * failure, and rolls back. */
    enum database_result (*connect)(struct database_sink *sink);
    void (*disconnect)(struct database_sink *sink);

    enum database_result (*begin)(struct database_sink *sink);
    enum database_result (*execute)(struct database_sink *sink, const char *sql);

    /* Reads `written`, and keeps others from the lanes until the transaction ends. Also finds the highest
     * attempt of this run that has written to any lane. */
    enum database_result (*lock_markers)(struct database_sink *sink, struct marker *markers, size_t count,
                                         uint64_t *latest_attempt);
    enum database_result (*save_markers)(struct database_sink *sink, const struct marker *markers,
                                         size_t count);
    enum database_result (*insert)(struct database_sink *sink, const spate_string *records, size_t count);

    /* Why no table could take this string or JSON, or NULL. Optional. */
    const char *(*check_text)(spate_type type, spate_string text);
};

/* The first member of a database sink's context. */
struct database_sink {
    spate_task *task;
    const struct table_options *table;
    const struct database_driver *driver;
    struct error error;
    struct outage outage;
    bool is_connected, has_told_of_gap;
    struct pending_output pending;
    struct buffer record;
    uint64_t skipped_rows;
};

/* Tries to connect once, so that a mistake shows at the start and an outage does not delay it. */
int database_prepare(spate_task *task, const struct database_driver *driver) MUST_CHECK;
void database_cleanup(spate_task *task);
int database_execute_batch(spate_task *task, const spate_batch *batch);
int database_flush(spate_task *task);
int database_checkpoint(spate_task *task, uint64_t number);
int database_commit(spate_task *task, uint64_t number);
int database_on_tick(spate_task *task);

#define DATABASE_CALLBACKS                                                                    \
    .state_version = 1, .cleanup = database_cleanup, .execute_batch = database_execute_batch, \
    .flush = database_flush, .checkpoint = database_checkpoint, .commit = database_commit,    \
    .on_tick = database_on_tick

#endif

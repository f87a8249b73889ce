#include "operators/connectors/database/transaction.h"

#include "engine/base/memory.h"
#include "engine/data/convert.h"

enum {
    STATEMENT_ROWS = 8192,
    STATEMENT_BYTES = 4 << 20, /* the row that passes this is the last */
    LOGGED_REFUSALS = 5,
    SHOWN_ROW_BYTES = 200,
};

struct transaction {
    struct database_sink *sink;
    bool is_careful; /* it uses savepoints, to find refused rows */
    struct marker *markers;
    size_t marker_count;
    struct buffer records; /* a spate_string for each row of the next statement */
    size_t record_bytes;
    uint64_t skipped_rows;
};

static enum database_result take_refusal(struct transaction *transaction, spate_string record)
{
    struct database_sink *sink = transaction->sink;
    struct buffer row = {0};
    table_record_describe(&row, &sink->table->fields, record);
    int shown = (int)utf8_valid_prefix(spate_bytes(row.data, MIN_OF(row.size, SHOWN_ROW_BYTES)));
    error_prefix(&sink->error, "table \"%s\" refused the row %.*s%s", sink->table->name, shown, row.data,
                 row.size > SHOWN_ROW_BYTES ? "..." : "");
    buffer_fini(&row);
    if (sink->table->on_refusal == REFUSAL_FAILS) {
        error_append(&sink->error, "; mend the table, or set `on_refusal: skip`");
        return DATABASE_BROKEN;
    }
    if (sink->skipped_rows + transaction->skipped_rows++ < LOGGED_REFUSALS)
        spate_log(sink->task, "%s", sink->error.message);
    return DATABASE_OK;
}

/* Halves the rows until the refused ones stand alone. */
static enum database_result insert_carefully(struct transaction *transaction, const spate_string *records,
                                             size_t count)
{
    struct database_sink *sink = transaction->sink;
    enum database_result result = sink->driver->execute(sink, "SAVEPOINT spate");
    if (result)
        return result;
    result = sink->driver->insert(sink, records, count);
    if (result != DATABASE_REFUSED)
        return result ? result : sink->driver->execute(sink, "RELEASE spate");
    if (count == 1 && take_refusal(transaction, records[0]))
        return DATABASE_BROKEN;
    result = sink->driver->execute(sink, "ROLLBACK TO spate; RELEASE spate");
    if (result || count == 1)
        return result;
    result = insert_carefully(transaction, records, count / 2);
    return result ? result : insert_carefully(transaction, records + count / 2, count - count / 2);
}

static enum database_result insert_collected(struct transaction *transaction)
{
    const spate_string *records = (const void *)transaction->records.data;
    size_t count = transaction->records.size / sizeof *records;
    transaction->records.size = transaction->record_bytes = 0;
    if (count == 0)
        return DATABASE_OK;
    return transaction->is_careful ? insert_carefully(transaction, records, count)
                                   : transaction->sink->driver->insert(transaction->sink, records, count);
}

static enum database_result add_chunk(struct transaction *transaction, const struct pending_chunk *chunk)
{
    struct database_sink *sink = transaction->sink;
    if (chunk->layout != sink->pending.layout) {
        error_format(
            &sink->error, ERROR_FAILED,
            "its saved state has rows with other fields, which this database lacks; go on once with the "
            "old fields, or leave those rows out with `--drop %s`",
            pending_sink_name(sink->task));
        return DATABASE_BROKEN;
    }
    enum database_result result = DATABASE_OK;
    for (spate_string rest = chunk->records, record; !result && pending_next_record(&rest, &record);) {
        buffer_append(&transaction->records, &record, sizeof record);
        transaction->record_bytes += record.size;
        if (transaction->records.size == STATEMENT_ROWS * sizeof record ||
            transaction->record_bytes >= STATEMENT_BYTES)
            result = insert_collected(transaction);
    }
    return result;
}

/* ---- Markers ---- */

static bool is_of_lane(const struct pending_chunk *chunk, const struct marker *marker)
{
    return chunk->run == marker->run && chunk->lane == marker->lane;
}

static void list_markers(struct transaction *transaction, const struct pending_chunk *chunks, size_t count)
{
    const spate_origin *origin = spate_task_origin(transaction->sink->task);
    for (const struct pending_chunk *chunk = chunks; chunk < chunks + count; chunk++) {
        if (chunk == chunks || !is_of_lane(chunk, &transaction->markers[transaction->marker_count - 1]))
            *ARRAY_PUSH(transaction->markers, transaction->marker_count) =
                (struct marker){chunk->run, chunk->lane, chunk->run == origin->run ? origin->attempt : 0, 0};
    }
}

static enum database_result refuse_stale_task(struct database_sink *sink)
{
    error_format(
        &sink->error, ERROR_FAILED,
        "a later attempt of this run has written to table \"%s\", so this one must not. Is its checkpoint "
        "an old copy?",
        sink->table->name);
    return DATABASE_BROKEN;
}

static void tell_of_gap(struct database_sink *sink)
{
    if (!sink->has_told_of_gap)
        spate_log(
            sink->task,
            "the database has no record of rows that were committed earlier, so table \"%s\" may lack them",
            sink->table->name);
    sink->has_told_of_gap = true;
}

/* Adds those of one lane's chunks that the database lacks. */
static enum database_result add_lane(struct transaction *transaction, struct marker *marker,
                                     const struct pending_chunk *chunks, size_t count)
{
    const struct pending_chunk *last = &chunks[count - 1];
    if (marker->attempt && marker->written > last->first + last->count)
        return refuse_stale_task(transaction->sink);
    for (const struct pending_chunk *chunk = chunks; chunk <= last; chunk++) {
        if (chunk->first + chunk->count <= marker->written)
            continue;
        if (chunk->first < marker->written)
            return refuse_stale_task(transaction->sink);
        if (chunk->first > marker->written)
            tell_of_gap(transaction->sink);
        enum database_result result = add_chunk(transaction, chunk);
        if (result)
            return result;
        marker->written = chunk->first + chunk->count;
    }
    return DATABASE_OK;
}

static enum database_result add_lanes(struct transaction *transaction, const struct pending_chunk *chunks,
                                      size_t count)
{
    for (size_t lane = 0, first = 0, end = 0; lane < transaction->marker_count; lane++, first = end) {
        struct marker *marker = &transaction->markers[lane];
        while (end < count && is_of_lane(&chunks[end], marker))
            end++;
        enum database_result result = add_lane(transaction, marker, chunks + first, end - first);
        if (result)
            return result;
    }
    return insert_collected(transaction);
}

static enum database_result run(struct transaction *transaction, const struct pending_chunk *chunks,
                                size_t count)
{
    struct database_sink *sink = transaction->sink;
    const struct database_driver *driver = sink->driver;
    uint64_t latest_attempt = 0;
    enum database_result result = driver->begin(sink);
    if (!result)
        result = driver->lock_markers(sink, transaction->markers, transaction->marker_count, &latest_attempt);
    if (!result && latest_attempt > spate_task_origin(sink->task)->attempt)
        result = refuse_stale_task(sink);
    if (!result)
        result = add_lanes(transaction, chunks, count);
    if (!result)
        result = driver->save_markers(sink, transaction->markers, transaction->marker_count);
    return result ? result : driver->execute(sink, "COMMIT");
}

enum database_result transaction_write(struct database_sink *sink, const struct pending_chunk *chunks,
                                       size_t count)
{
    struct transaction transaction = {.sink = sink};
    list_markers(&transaction, chunks, count);
    enum database_result result = run(&transaction, chunks, count);
    if (result == DATABASE_REFUSED && (result = sink->driver->execute(sink, "ROLLBACK")) == DATABASE_OK) {
        transaction.is_careful = true;
        result = run(&transaction, chunks, count);
    }
    if (result == DATABASE_OK && transaction.skipped_rows > 0) {
        sink->skipped_rows += transaction.skipped_rows;
        spate_counter_add(sink->task, "refused", (int64_t)transaction.skipped_rows);
    }
    free(transaction.markers);
    buffer_fini(&transaction.records);
    return result == DATABASE_REFUSED ? DATABASE_BROKEN : result;
}

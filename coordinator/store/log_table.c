#include "coordinator/store/log_table.h"

struct reading {
    store_chunk_visitor *visit;
    void *context;
};

int log_table_end(struct database *database, uint64_t log, uint64_t *end, struct error *error)
{
    int64_t found;
    int status = database_integer(
        database,
        "SELECT position + length(text) FROM logs WHERE topology = ? ORDER BY position DESC LIMIT 1",
        SQL_VALUES(SQL_INTEGER(log)), &found, error);
    *end = (uint64_t)found;
    return status;
}

int log_table_add(struct database *database, uint64_t log, uint64_t position, const Spate__LogChunk *chunk,
                  uint64_t limit_bytes, struct error *error)
{
    if (chunk->text.len == 0)
        return 0;
    bool has_failed =
        database_run(database, "BEGIN", NULL, error) ||
        database_run(
            database,
            "DELETE FROM logs WHERE topology = ?1 AND position < ?2 AND position + length(text) <= ?2",
            SQL_VALUES(SQL_INTEGER(log), SQL_INTEGER(position + chunk->text.len - limit_bytes)), error) ||
        database_run(database, "INSERT INTO logs VALUES (?, ?, ?, ?)",
                     SQL_VALUES(SQL_INTEGER(log), SQL_INTEGER(position), SQL_INTEGER(chunk->stream),
                                SQL_BLOB(chunk->text.data, chunk->text.len)),
                     error);
    return database_finish(database, has_failed ? ERROR_FAILED : 0, error);
}

static bool read_chunk(void *context, sqlite3_stmt *row)
{
    const struct reading *reading = context;
    struct store_chunk chunk = {
        .position = (uint64_t)sqlite3_column_int64(row, 0),
        .stream = sqlite3_column_int(row, 1),
        .text = sqlite3_column_blob(row, 2),
    };
    chunk.size = (size_t)sqlite3_column_bytes(row, 2);
    return reading->visit(reading->context, &chunk);
}

int log_table_read(struct database *database, uint64_t log, uint64_t position, store_chunk_visitor *visit,
                   void *context, struct error *error)
{
    return database_query(
        database,
        "SELECT position, stream, text FROM logs WHERE topology = ? AND position >= ? ORDER BY position",
        SQL_VALUES(SQL_INTEGER(log), SQL_INTEGER(MIN_OF(position, INT64_MAX))), read_chunk,
        &(struct reading){visit, context}, error);
}

int log_table_find_tail(struct database *database, uint64_t log, uint64_t bytes, uint64_t *position,
                        struct error *error)
{
    int64_t found;
    int status = database_integer(
        database,
        "SELECT coalesce((SELECT max(position) FROM logs WHERE topology = ?1 AND position <= (SELECT"
        "  position + length(text) - ?2 FROM logs WHERE topology = ?1 ORDER BY position DESC LIMIT 1)),"
        "  (SELECT min(position) FROM logs WHERE topology = ?1))",
        SQL_VALUES(SQL_INTEGER(log), SQL_INTEGER(MIN_OF(bytes, INT64_MAX))), &found, error);
    *position = (uint64_t)found;
    return status;
}

#include "coordinator/history/archive.h"

#include <inttypes.h>
#include <zstd.h>

#include "coordinator/history/point.h"
#include "coordinator/store/database.h"
#include "engine/base/memory.h"
#include "engine/data/json_value.h"

enum {
    SCHEMA_VERSION = 1,
    COMPRESSION_LEVEL = 1
};

static const char SCHEMA[] =
    "CREATE TABLE frames (topology INTEGER NOT NULL, number INTEGER NOT NULL, time_ms INTEGER NOT NULL,"
    "  point TEXT NOT NULL, frame BLOB NOT NULL, UNIQUE (topology, number), UNIQUE (topology, time_ms))";

struct archive {
    struct database database;
    struct archive_limits limits;
    ZSTD_CCtx *compressor;
};

int archive_new(const char *path, struct archive_limits limits, struct archive **archive, struct error *error)
{
    struct database database;
    int status = database_init(&database, path, (const char *[]){SCHEMA}, SCHEMA_VERSION, error);
    if (status != 0)
        return status;
    *archive = memory_new(1, sizeof **archive);
    **archive = (struct archive){database, limits, ZSTD_createCCtx()};
    if (!(*archive)->compressor)
        memory_exhausted(0);
    return 0;
}

void archive_free(struct archive *archive)
{
    if (!archive)
        return;
    database_fini(&archive->database);
    ZSTD_freeCCtx(archive->compressor);
    free(archive);
}

/* ---- Writing ---- */

struct latest {
    int64_t number, time_ms;
};

static bool take_latest(void *context, sqlite3_stmt *row)
{
    *(struct latest *)context = (struct latest){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1)};
    return false;
}

static int compress_frame(struct archive *archive, const json_t *frame, struct buffer *packed,
                          struct error *error)
{
    char *text = json_compact(frame);
    size_t size = strlen(text), room = ZSTD_compressBound(size);
    int status = 0;
    if (size > ARCHIVE_MAX_FRAME_BYTES)
        status =
            error_set(error, ERROR_FAILED, "a status takes more than %d MiB", ARCHIVE_MAX_FRAME_BYTES >> 20);
    else
        packed->size = ZSTD_compressCCtx(archive->compressor, buffer_reserve(packed, room), room, text, size,
                                         COMPRESSION_LEVEL);
    if (ZSTD_isError(packed->size))
        memory_exhausted(size);
    free(text);
    return status;
}

static int insert(struct archive *archive, uint64_t topology, struct latest place, const json_t *frame,
                  struct error *error)
{
    struct buffer packed = {0};
    json_t *point = point_of_frame(frame);
    char *point_text = json_compact(point);
    int status = compress_frame(archive, frame, &packed, error);
    if (status == 0)
        status = database_run(&archive->database, "INSERT INTO frames VALUES (?, ?, ?, ?, ?)",
                              SQL_VALUES(SQL_INTEGER(topology), SQL_INTEGER(place.number),
                                         SQL_INTEGER(place.time_ms), SQL_TEXT(point_text),
                                         SQL_BLOB(packed.data, packed.size)),
                              error);
    buffer_fini(&packed);
    free(point_text);
    json_decref(point);
    return status;
}

/* With each new frame one leaves each tier, and stays only if the next tier has a place for it. */
static int thin(struct archive *archive, uint64_t topology, int64_t newest, struct error *error)
{
    const struct archive_tier *tiers = archive->limits.tiers;
    for (size_t i = 0; i < ARCHIVE_TIERS; i++) {
        int64_t leaving = newest - tiers[i].span;
        bool stays = i + 1 < ARCHIVE_TIERS && leaving % tiers[i + 1].stride == 0;
        if (leaving >= 0 && leaving % tiers[i].stride == 0 && !stays &&
            database_run(&archive->database, "DELETE FROM frames WHERE topology = ? AND number = ?",
                         SQL_VALUES(SQL_INTEGER(topology), SQL_INTEGER(leaving)), error))
            return ERROR_FAILED;
    }
    return 0;
}

static int keep_within_size(struct archive *archive, struct error *error)
{
    struct database *database = &archive->database;
    for (;;) {
        int64_t pages, free_pages, page_bytes;
        if (database_integer(database, "PRAGMA page_count", NULL, &pages, error) ||
            database_integer(database, "PRAGMA freelist_count", NULL, &free_pages, error) ||
            database_integer(database, "PRAGMA page_size", NULL, &page_bytes, error))
            return ERROR_FAILED;
        if ((pages - free_pages) * page_bytes <= archive->limits.bytes)
            return 0;
        if (database_run(database, "DELETE FROM frames WHERE rowid = (SELECT min(rowid) FROM frames)", NULL,
                         error))
            return ERROR_FAILED;
        if (sqlite3_changes(database->handle) == 0)
            return 0;
    }
}

int archive_add(struct archive *archive, uint64_t topology, json_t *frame, struct error *error)
{
    struct database *database = &archive->database;
    struct latest place = {.number = -1};
    if (database_query(database, "SELECT number, time_ms FROM frames WHERE topology = ? ORDER BY number DESC",
                       SQL_VALUES(SQL_INTEGER(topology)), take_latest, &place, error))
        return ERROR_FAILED;
    place.number++;
    place.time_ms = MAX_OF(place.time_ms + 1, json_integer_value(json_object_get(frame, "time_ms")));
    json_object_set_new(frame, "time_ms", json_integer(place.time_ms));
    bool has_failed = database_run(database, "BEGIN", NULL, error) ||
                      thin(archive, topology, place.number, error) ||
                      insert(archive, topology, place, frame, error) || keep_within_size(archive, error);
    return database_finish(database, has_failed ? ERROR_FAILED : 0, error);
}

int archive_keep_only(struct archive *archive, const uint64_t *topologies, size_t count, struct error *error)
{
    for (int64_t stored = 0;;) {
        if (database_integer(&archive->database, "SELECT min(topology) FROM frames WHERE topology > ?",
                             SQL_VALUES(SQL_INTEGER(stored)), &stored, error))
            return ERROR_FAILED;
        if (stored == 0)
            return 0;
        size_t at = 0;
        while (at < count && topologies[at] != (uint64_t)stored)
            at++;
        if (at == count && database_run(&archive->database, "DELETE FROM frames WHERE topology = ?",
                                        SQL_VALUES(SQL_INTEGER(stored)), error))
            return ERROR_FAILED;
    }
}

/* ---- Reading ---- */

struct frame_reading {
    struct buffer *json;
    bool is_damaged;
};

static bool take_frame(void *context, sqlite3_stmt *row)
{
    struct frame_reading *reading = context;
    const void *packed = sqlite3_column_blob(row, 0);
    size_t packed_size = (size_t)sqlite3_column_bytes(row, 0);
    unsigned long long size = ZSTD_getFrameContentSize(packed, packed_size);
    reading->is_damaged =
        size > ARCHIVE_MAX_FRAME_BYTES ||
        ZSTD_decompress(buffer_reserve(reading->json, size), size, packed, packed_size) != size;
    if (!reading->is_damaged)
        reading->json->size += size;
    return false;
}

int archive_read_frame(struct archive *archive, uint64_t topology, int64_t at_ms, struct buffer *json,
                       struct error *error)
{
    struct frame_reading reading = {.json = json};
    if (database_query(&archive->database,
                       "SELECT frame FROM frames WHERE topology = ? AND time_ms <= ? ORDER BY time_ms DESC",
                       SQL_VALUES(SQL_INTEGER(topology), SQL_INTEGER(at_ms)), take_frame, &reading, error))
        return ERROR_FAILED;
    return reading.is_damaged
               ? error_set(error, ERROR_FAILED, "%s: a frame is damaged", archive->database.path)
               : 0;
}

static bool take_point(void *context, sqlite3_stmt *row)
{
    struct buffer *json = context;
    if (json->data[json->size - 1] != '[')
        buffer_append_byte(json, ',');
    const unsigned char *text = sqlite3_column_text(row, 0);
    buffer_append(json, text, (size_t)sqlite3_column_bytes(row, 0));
    return false;
}

static int append_points(struct archive *archive, uint64_t topology, struct archive_range range,
                         struct buffer *json, struct error *error)
{
    int64_t step_ms = (range.to_ms - range.from_ms) / range.points + 1;
    for (int64_t from_ms = range.from_ms; from_ms <= range.to_ms; from_ms += step_ms) {
        if (database_query(&archive->database,
                           "SELECT point FROM frames WHERE topology = ? AND time_ms BETWEEN ? AND ?"
                           "  ORDER BY time_ms DESC",
                           SQL_VALUES(SQL_INTEGER(topology), SQL_INTEGER(from_ms),
                                      SQL_INTEGER(MIN_OF(from_ms + step_ms - 1, range.to_ms))),
                           take_point, json, error))
            return ERROR_FAILED;
    }
    return 0;
}

int archive_read_points(struct archive *archive, uint64_t topology, struct archive_range range,
                        struct buffer *json, struct error *error)
{
    int64_t first_ms, last_ms;
    if (database_integer(&archive->database, "SELECT min(time_ms) FROM frames WHERE topology = ?",
                         SQL_VALUES(SQL_INTEGER(topology)), &first_ms, error) ||
        database_integer(&archive->database, "SELECT max(time_ms) FROM frames WHERE topology = ?",
                         SQL_VALUES(SQL_INTEGER(topology)), &last_ms, error))
        return ERROR_FAILED;
    if (first_ms == 0) {
        buffer_append_text(json, "{\"first_ms\":null,\"last_ms\":null,\"points\":[]}");
        return 0;
    }
    range.from_ms = MAX_OF(range.from_ms, first_ms);
    range.to_ms = MIN_OF(range.to_ms, last_ms);
    buffer_printf(json, "{\"first_ms\":%" PRId64 ",\"last_ms\":%" PRId64 ",\"points\":[", first_ms, last_ms);
    int status = append_points(archive, topology, range, json, error);
    buffer_append_text(json, "]}");
    return status;
}

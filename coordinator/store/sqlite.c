#include <sys/stat.h>

#include "coordinator/store/database.h"
#include "coordinator/store/log_table.h"
#include "engine/base/memory.h"
#include "engine/base/protobuf.h"

/* Submissions have a table of their own so that saving a status does not rewrite the libraries. */
static const char FIRST_TABLES[] =
    "CREATE TABLE members (name TEXT PRIMARY KEY, role TEXT NOT NULL, public_key TEXT NOT NULL UNIQUE,"
    "  is_provisioned INTEGER NOT NULL, drained_instance INTEGER NOT NULL);"
    "CREATE TABLE topologies (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE,"
    "  state TEXT NOT NULL, submitted_ns INTEGER NOT NULL, ended_ns INTEGER NOT NULL DEFAULT 0,"
    "  failure_code INTEGER NOT NULL DEFAULT 0, failure TEXT, status TEXT NOT NULL);"
    "CREATE TABLE submissions (topology INTEGER PRIMARY KEY REFERENCES topologies ON DELETE CASCADE,"
    "  graph BLOB NOT NULL, source BLOB NOT NULL);"
    "CREATE TABLE jobs (topology INTEGER PRIMARY KEY REFERENCES topologies ON DELETE CASCADE,"
    "  record BLOB NOT NULL);"
    "CREATE TRIGGER new_version AFTER UPDATE ON submissions BEGIN"
    "  DELETE FROM jobs WHERE topology = new.topology; END;"
    "CREATE TABLE events (topology INTEGER NOT NULL REFERENCES topologies ON DELETE CASCADE,"
    "  number INTEGER NOT NULL, json TEXT NOT NULL, PRIMARY KEY (topology, number));"
    "CREATE TABLE logs (topology INTEGER NOT NULL REFERENCES topologies ON DELETE CASCADE,"
    "  position INTEGER NOT NULL, stream INTEGER NOT NULL, text BLOB NOT NULL,"
    "  PRIMARY KEY (topology, position))";

static const char NAMED_TABLES[] =
    "CREATE TABLE streams (name TEXT PRIMARY KEY, worker TEXT NOT NULL, next INTEGER NOT NULL,"
    "  was_open INTEGER NOT NULL, is_orphaned INTEGER NOT NULL);"
    "CREATE TRIGGER orphans AFTER DELETE ON members BEGIN"
    "  UPDATE streams SET is_orphaned = 1 WHERE worker = old.name; END;"
    "CREATE TABLE functions (name TEXT PRIMARY KEY,"
    "  publisher TEXT NOT NULL REFERENCES members ON DELETE CASCADE, published_ns INTEGER NOT NULL,"
    "  signed_code BLOB NOT NULL)";

static const char *const SCHEMA[] = {FIRST_TABLES, NAMED_TABLES};

enum {
    SCHEMA_VERSION = COUNT_OF(SCHEMA)
};

struct sqlite_store {
    struct store store;
    struct database database;
    struct store_limits limits;
};

/* A caller's visitor, on its way through database_query. */
struct reading {
    union {
        store_member_visitor *member;
        store_stream_visitor *stream;
        store_function_visitor *function;
        store_topology_visitor *topology;
        store_event_visitor *event;
    } visit;
    void *context;
};

static struct database *database_of(struct store *store)
{
    return &CONTAINER_OF(store, struct sqlite_store, store)->database;
}

static const struct store_limits *limits_of(struct store *store)
{
    return &CONTAINER_OF(store, struct sqlite_store, store)->limits;
}

static const char *column_text(sqlite3_stmt *row, int column)
{
    const char *text = (const char *)sqlite3_column_text(row, column);
    return text ? text : "";
}

static int add_member(struct store *store, const struct store_member *member, struct error *error)
{
    return database_run_durably(
        database_of(store),
        "INSERT INTO members VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (name) DO UPDATE"
        "  SET role = ?2, public_key = ?3, is_provisioned = ?4, drained_instance = ?5",
        SQL_VALUES(SQL_TEXT(member->name), SQL_TEXT(role_name(member->role)), SQL_TEXT(member->public_key),
                   SQL_INTEGER(member->is_provisioned), SQL_INTEGER(member->drained_instance)),
        error);
}

static int remove_member(struct store *store, const char *name, struct error *error)
{
    return database_run_durably(database_of(store), "DELETE FROM members WHERE name = ?",
                                SQL_VALUES(SQL_TEXT(name)), error);
}

static bool read_member(void *context, sqlite3_stmt *row)
{
    const struct reading *reading = context;
    struct store_member member = {.name = column_text(row, 0),
                                  .public_key = column_text(row, 2),
                                  .is_provisioned = sqlite3_column_int(row, 3),
                                  .drained_instance = (uint64_t)sqlite3_column_int64(row, 4)};
    if (role_parse(column_text(row, 1), &member.role, NULL) == 0) /* an unknown role grants nothing */
        reading->visit.member(reading->context, &member);
    return true;
}

static int read_members(struct store *store, store_member_visitor *visit, void *context, struct error *error)
{
    return database_query(
        database_of(store),
        "SELECT name, role, public_key, is_provisioned, drained_instance FROM members ORDER BY name", NULL,
        read_member, &(struct reading){{.member = visit}, context}, error);
}

static int save_stream(struct database *database, const struct store_stream *stream, struct error *error)
{
    if (!stream->worker)
        return database_run(database, "DELETE FROM streams WHERE name = ?",
                            SQL_VALUES(SQL_TEXT(stream->name)), error);
    return database_run(database, "REPLACE INTO streams VALUES (?, ?, ?, ?, ?)",
                        SQL_VALUES(SQL_TEXT(stream->name), SQL_TEXT(stream->worker),
                                   SQL_INTEGER(stream->next), SQL_INTEGER(stream->was_open),
                                   SQL_INTEGER(stream->is_orphaned)),
                        error);
}

static int save_streams(struct store *store, const struct store_stream *streams, size_t count,
                        struct error *error)
{
    struct database *database = database_of(store);
    int status = database_run(database, "BEGIN", NULL, error);
    for (size_t i = 0; status == 0 && i < count; i++)
        status = save_stream(database, &streams[i], error);
    return database_finish(database, status, error);
}

static bool read_stream(void *context, sqlite3_stmt *row)
{
    const struct reading *reading = context;
    struct store_stream stream = {.name = column_text(row, 0),
                                  .worker = column_text(row, 1),
                                  .next = (uint64_t)sqlite3_column_int64(row, 2),
                                  .was_open = sqlite3_column_int(row, 3),
                                  .is_orphaned = sqlite3_column_int(row, 4)};
    reading->visit.stream(reading->context, &stream);
    return true;
}

static int read_streams(struct store *store, store_stream_visitor *visit, void *context, struct error *error)
{
    return database_query(database_of(store),
                          "SELECT name, worker, next, was_open, is_orphaned FROM streams ORDER BY name", NULL,
                          read_stream, &(struct reading){{.stream = visit}, context}, error);
}

static int save_function(struct store *store, const struct store_function *function, struct error *error)
{
    if (!function->publisher)
        return database_run_durably(database_of(store), "DELETE FROM functions WHERE name = ?",
                                    SQL_VALUES(SQL_TEXT(function->name)), error);
    return database_run_durably(database_of(store), "REPLACE INTO functions VALUES (?, ?, ?, ?)",
                                SQL_VALUES(SQL_TEXT(function->name), SQL_TEXT(function->publisher),
                                           SQL_INTEGER(function->published_ns),
                                           SQL_BLOB(function->signed_code.data, function->signed_code.len)),
                                error);
}

static bool read_function(void *context, sqlite3_stmt *row)
{
    const struct reading *reading = context;
    struct store_function function = {.name = column_text(row, 0),
                                      .publisher = column_text(row, 1),
                                      .published_ns = sqlite3_column_int64(row, 2),
                                      .signed_code.data = (uint8_t *)sqlite3_column_blob(row, 3)};
    function.signed_code.len = (size_t)sqlite3_column_bytes(row, 3);
    reading->visit.function(reading->context, &function);
    return true;
}

static int read_functions(struct store *store, store_function_visitor *visit, void *context,
                          struct error *error)
{
    return database_query(database_of(store),
                          "SELECT name, publisher, published_ns, signed_code FROM functions ORDER BY name",
                          NULL, read_function, &(struct reading){{.function = visit}, context}, error);
}

static ProtobufCBinaryData pack(const ProtobufCMessage *message)
{
    uint8_t *bytes = memory_resize(NULL, 1, protobuf_c_message_get_packed_size(message) + 1);
    return (ProtobufCBinaryData){protobuf_c_message_pack(message, bytes), bytes};
}

static int insert_topology(struct store *store, struct store_topology *topology, ProtobufCBinaryData source,
                           ProtobufCBinaryData graph, struct error *error)
{
    struct database *database = database_of(store);
    if (database_run(database,
                     "DELETE FROM topologies WHERE name = ?1 OR id IN (SELECT id FROM topologies"
                     "  WHERE ended_ns != 0 AND name != ?1 ORDER BY ended_ns DESC LIMIT -1 OFFSET ?2)",
                     SQL_VALUES(SQL_TEXT(topology->name), SQL_INTEGER(limits_of(store)->ended_topologies)),
                     error) ||
        database_run(database,
                     "INSERT INTO topologies (id, name, state, submitted_ns, status)"
                     "  VALUES (nullif(?, 0), ?, ?, ?, ?)",
                     SQL_VALUES(SQL_INTEGER(topology->id), SQL_TEXT(topology->name),
                                SQL_TEXT(topology->state), SQL_INTEGER(topology->submitted_ns),
                                SQL_TEXT(topology->status)),
                     error))
        return ERROR_FAILED;
    topology->id = (uint64_t)sqlite3_last_insert_rowid(database->handle);
    return database_run(database, "INSERT INTO submissions VALUES (?, ?, ?)",
                        SQL_VALUES(SQL_INTEGER(topology->id), SQL_BLOB(graph.data, graph.len),
                                   SQL_BLOB(source.data, source.len)),
                        error);
}

static int add_topology(struct store *store, struct store_topology *topology, const Spate__Source *source,
                        const Spate__Graph *graph, struct error *error)
{
    if (database_run(database_of(store), "BEGIN", NULL, error) != 0)
        return ERROR_FAILED;
    ProtobufCBinaryData packed_source = pack(&source->base), packed_graph = pack(&graph->base);
    int status = insert_topology(store, topology, packed_source, packed_graph, error);
    free(packed_source.data);
    free(packed_graph.data);
    return database_finish(database_of(store), status, error);
}

static int replace_submission(struct store *store, uint64_t topology, const Spate__Source *source,
                              const Spate__Graph *graph, struct error *error)
{
    ProtobufCBinaryData packed_source = pack(&source->base), packed_graph = pack(&graph->base);
    int status = database_run_durably(
        database_of(store), "UPDATE submissions SET graph = ?, source = ? WHERE topology = ?",
        SQL_VALUES(SQL_BLOB(packed_graph.data, packed_graph.len),
                   SQL_BLOB(packed_source.data, packed_source.len), SQL_INTEGER(topology)),
        error);
    free(packed_source.data);
    free(packed_graph.data);
    return status;
}

static void *column_message(sqlite3_stmt *row, int column, const ProtobufCMessageDescriptor *descriptor)
{
    const uint8_t *bytes = sqlite3_column_blob(row, column);
    return bytes
               ? protobuf_c_message_unpack(descriptor, NULL, (size_t)sqlite3_column_bytes(row, column), bytes)
               : NULL;
}

static bool take_submission(void *context, sqlite3_stmt *row)
{
    *(struct store_submission *)context = (struct store_submission){
        column_message(row, 0, &spate__source__descriptor), column_message(row, 1, &spate__graph__descriptor),
        column_message(row, 2, &spate__job_record__descriptor)};
    return false;
}

void store_submission_fini(struct store_submission *submission)
{
    protobuf_free(submission->source);
    protobuf_free(submission->graph);
    protobuf_free(submission->record);
    *submission = (struct store_submission){0};
}

static int read_submission(struct store *store, uint64_t topology, struct store_submission *submission,
                           struct error *error)
{
    *submission = (struct store_submission){0};
    int status =
        database_query(database_of(store),
                       "SELECT source, graph, record FROM submissions LEFT JOIN jobs USING (topology)"
                       "  WHERE topology = ?",
                       SQL_VALUES(SQL_INTEGER(topology)), take_submission, submission, error);
    if (status == 0 && (!submission->source || !submission->graph))
        status =
            error_set(error, ERROR_FAILED, "%s: the stored topology is damaged", database_of(store)->path);
    if (status != 0)
        store_submission_fini(submission);
    return status;
}

static int save_job(struct store *store, uint64_t topology, const Spate__JobRecord *record, bool is_vital,
                    struct error *error)
{
    ProtobufCBinaryData packed = pack(&record->base);
    int status = (is_vital ? database_run_durably : database_run)(
        database_of(store),
        "INSERT INTO jobs VALUES (?1, ?2) ON CONFLICT (topology) DO UPDATE SET record = ?2",
        SQL_VALUES(SQL_INTEGER(topology), SQL_BLOB(packed.data, packed.len)), error);
    free(packed.data);
    return status;
}

static int back_up(struct store *store, const char *path, struct error *error)
{
    struct database copy;
    if (database_run(database_of(store), "VACUUM INTO ?", SQL_VALUES(SQL_TEXT(path)), error) ||
        (chmod(path, 0600) != 0 && error_from_errno(error, "cannot protect %s", path)) ||
        database_init(&copy, path, SCHEMA, SCHEMA_VERSION, error))
        return ERROR_FAILED;
    int status = database_run_durably(&copy, "DELETE FROM jobs", NULL, error);
    database_fini(&copy);
    return status;
}

static int update_topology(struct store *store, const struct store_topology *topology, struct error *error)
{
    return database_run(database_of(store),
                        "UPDATE topologies SET state = ?, status = ?, ended_ns = ?, failure_code = ?, "
                        "failure = ? WHERE id = ?",
                        SQL_VALUES(SQL_TEXT(topology->state), SQL_TEXT(topology->status),
                                   SQL_INTEGER(topology->ended_ns), SQL_INTEGER(topology->failure_code),
                                   SQL_TEXT(topology->failure), SQL_INTEGER(topology->id)),
                        error);
}

static bool read_topology(void *context, sqlite3_stmt *row)
{
    const struct reading *reading = context;
    struct store_topology topology = {
        .id = (uint64_t)sqlite3_column_int64(row, 0),
        .name = column_text(row, 1),
        .state = column_text(row, 2),
        .status = column_text(row, 3),
        .submitted_ns = sqlite3_column_int64(row, 4),
        .ended_ns = sqlite3_column_int64(row, 5),
        .failure_code = sqlite3_column_int(row, 6),
    };
    if (topology.failure_code)
        topology.failure = column_text(row, 7);
    reading->visit.topology(reading->context, &topology);
    return true;
}

#define SELECT_TOPOLOGIES \
    "SELECT id, name, state, status, submitted_ns, ended_ns, failure_code, failure FROM topologies "

static int read_topologies(struct store *store, const char *name, store_topology_visitor *visit,
                           void *context, struct error *error)
{
    struct reading reading = {{.topology = visit}, context};
    if (!name)
        return database_query(database_of(store), SELECT_TOPOLOGIES "ORDER BY name", NULL, read_topology,
                              &reading, error);
    return database_query(database_of(store), SELECT_TOPOLOGIES "WHERE name = ?", SQL_VALUES(SQL_TEXT(name)),
                          read_topology, &reading, error);
}

static int add_event(struct store *store, uint64_t topology, const char *json, struct error *error)
{
    struct database *database = database_of(store);
    int64_t last;
    bool has_failed =
        database_run(database, "BEGIN", NULL, error) ||
        database_integer(database, "SELECT max(number) FROM events WHERE topology = ?",
                         SQL_VALUES(SQL_INTEGER(topology)), &last, error) ||
        database_run(database, "INSERT INTO events VALUES (?, ?, ?)",
                     SQL_VALUES(SQL_INTEGER(topology), SQL_INTEGER(last + 1), SQL_TEXT(json)), error) ||
        database_run(database, "DELETE FROM events WHERE topology = ? AND number <= ?",
                     SQL_VALUES(SQL_INTEGER(topology), SQL_INTEGER(last + 1 - limits_of(store)->events)),
                     error);
    return database_finish(database, has_failed ? ERROR_FAILED : 0, error);
}

static bool read_event(void *context, sqlite3_stmt *row)
{
    const struct reading *reading = context;
    reading->visit.event(reading->context, column_text(row, 0));
    return true;
}

static int read_events(struct store *store, uint64_t topology, store_event_visitor *visit, void *context,
                       struct error *error)
{
    return database_query(database_of(store), "SELECT json FROM events WHERE topology = ? ORDER BY number",
                          SQL_VALUES(SQL_INTEGER(topology)), read_event,
                          &(struct reading){{.event = visit}, context}, error);
}

static int append_log(struct store *store, uint64_t topology, const Spate__LogChunk *chunk,
                      struct error *error)
{
    uint64_t end;
    if (log_table_end(database_of(store), topology, &end, error))
        return ERROR_FAILED;
    return log_table_add(database_of(store), topology, end, chunk, limits_of(store)->log_bytes, error);
}

static int read_log(struct store *store, uint64_t topology, uint64_t position, store_chunk_visitor *visit,
                    void *context, struct error *error)
{
    return log_table_read(database_of(store), topology, position, visit, context, error);
}

static int find_log_tail(struct store *store, uint64_t topology, uint64_t bytes, uint64_t *position,
                         struct error *error)
{
    return log_table_find_tail(database_of(store), topology, bytes, position, error);
}

static void free_store(struct store *store)
{
    database_fini(database_of(store));
    free(CONTAINER_OF(store, struct sqlite_store, store));
}

int sqlite_store_new(const char *path, struct store_limits limits, struct store **store, struct error *error)
{
    struct database database;
    int status = database_init(&database, path, SCHEMA, SCHEMA_VERSION, error);
    if (status != 0)
        return status;
    struct sqlite_store *sqlite = memory_new(1, sizeof *sqlite);
    sqlite->database = database;
    sqlite->limits = limits;
    sqlite->store = (struct store){
        .free = free_store,
        .add_member = add_member,
        .remove_member = remove_member,
        .read_members = read_members,
        .save_streams = save_streams,
        .read_streams = read_streams,
        .save_function = save_function,
        .read_functions = read_functions,
        .add_topology = add_topology,
        .replace_submission = replace_submission,
        .read_submission = read_submission,
        .save_job = save_job,
        .back_up = back_up,
        .update_topology = update_topology,
        .read_topologies = read_topologies,
        .add_event = add_event,
        .read_events = read_events,
        .append_log = append_log,
        .read_log = read_log,
        .find_log_tail = find_log_tail,
    };
    *store = &sqlite->store;
    return 0;
}

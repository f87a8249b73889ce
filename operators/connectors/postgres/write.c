/* The `postgres-write` bolt. */
#include "engine/base/memory.h"
#include "operators/connectors/common/connector.h"
#include "operators/connectors/postgres/target.h"

/* PostgreSQL counts microseconds from the year 2000. */
#define EPOCH_2000_US INT64_C(946684800000000)

/* The settings last only for the transaction, so they work through a pool. The timeout frees the markers of a
 * task that has frozen. Rows are forgotten after COMMIT, so that must wait for the disk. */
#define BEGIN_TRANSACTION                                                                                 \
    "BEGIN ISOLATION LEVEL READ COMMITTED; SET CONSTRAINTS ALL IMMEDIATE;"                                \
    " SET LOCAL TimeZone = 'UTC'; SET LOCAL idle_in_transaction_session_timeout = '30s';"                 \
    " SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = " \
    "'off'"

/* Creates and locks the markers, and raises them to the given values. Gives them in the order of the arrays.
 */
#define RAISE_MARKERS                                                                                       \
    "WITH given AS (SELECT * FROM unnest($2::int8[], $3::int8[], $4::int8[], $5::int8[])"                   \
    "  WITH ORDINALITY AS given (run, lane, attempt, written, n)),"                                         \
    " raised AS (INSERT INTO %s AS old SELECT run, $1::text, lane, attempt, written, now() FROM given"      \
    "  ON CONFLICT (run, sink, lane) DO UPDATE SET attempt = greatest(old.attempt, excluded.attempt),"      \
    "  written = greatest(old.written, excluded.written), updated = now() RETURNING *)"                     \
    " SELECT raised.written, greatest(CASE WHEN given.attempt > 0 THEN raised.attempt ELSE 0 END,"          \
    "  (SELECT max(attempt) FROM %s WHERE sink = $1 AND run IN (SELECT run FROM given WHERE attempt > 0)))" \
    " FROM given JOIN raised USING (run, lane) ORDER BY n"

enum {
    MARKER_ARRAYS = 4
};

struct postgres_options {
    struct table_options table;
    struct login_options login;
};

struct postgres_sink {
    struct database_sink shared;
    struct session session;
    struct target target;
    struct buffer arrays[SPATE_MAX_FIELDS];
};

static struct postgres_sink *own(struct database_sink *shared)
{
    return CONTAINER_OF(shared, struct postgres_sink, shared);
}

static enum database_result open_connection(struct database_sink *shared)
{
    const struct postgres_options *options = spate_options(shared->task);
    struct postgres_sink *sink = own(shared);
    sink->session.sink = shared;
    if (dynamic_load(&pq_library, &shared->error))
        return DATABASE_BROKEN;
    enum database_result result = pq_session_open(&sink->session, &options->login);
    return result ? result : target_init(&sink->target, &sink->session);
}

static void close_connection(struct database_sink *shared)
{
    struct postgres_sink *sink = own(shared);
    pq_session_close(&sink->session);
    target_fini(&sink->target);
    for (size_t i = 0; i < COUNT_OF(sink->arrays); i++)
        buffer_fini(&sink->arrays[i]);
}

static enum database_result execute(struct database_sink *shared, const char *sql)
{
    return pq_session_run(&own(shared)->session, (struct statement){.sql = sql});
}

static enum database_result begin(struct database_sink *shared)
{
    return execute(shared, BEGIN_TRANSACTION);
}

static enum database_result run_with_arrays(struct postgres_sink *sink, const char *sql, uint32_t count)
{
    const char *values[SPATE_MAX_FIELDS];
    int sizes[SPATE_MAX_FIELDS];
    for (uint32_t i = 0; i < count; i++) {
        values[i] = sink->arrays[i].data;
        sizes[i] = (int)sink->arrays[i].size;
    }
    return pq_session_run(&sink->session, (struct statement){sql, (int)count, values, sizes});
}

static enum database_result save_markers(struct database_sink *shared, const struct marker *markers,
                                         size_t count)
{
    struct postgres_sink *sink = own(shared);
    sink->arrays[0].size = 0;
    buffer_append_text(&sink->arrays[0], pending_sink_name(shared->task));
    for (int array = 0; array < MARKER_ARRAYS; array++) {
        pq_array_begin(&sink->arrays[1 + array], OID_INT8, count);
        for (const struct marker *marker = markers; marker < markers + count; marker++) {
            const uint64_t words[MARKER_ARRAYS] = {marker->run, marker->lane, marker->attempt,
                                                   marker->written};
            pq_array_add_word(&sink->arrays[1 + array], words[array]);
        }
    }
    const char *table = buffer_text(&sink->target.markers);
    char *sql = string_format(RAISE_MARKERS, table, table);
    enum database_result result = run_with_arrays(sink, sql, 1 + MARKER_ARRAYS);
    free(sql);
    return result;
}

static enum database_result lock_markers(struct database_sink *shared, struct marker *markers, size_t count,
                                         uint64_t *latest_attempt)
{
    for (size_t i = 0; i < count; i++)
        markers[i].written = 0;
    enum database_result result = save_markers(shared, markers, count);
    if (result)
        return result;
    const PGresult *rows = own(shared)->session.result;
    if ((size_t)pq.PQntuples(rows) != count) {
        error_format(&shared->error, ERROR_FAILED,
                     "the table " MARKER_TABLE " does not keep what it is given");
        return DATABASE_BROKEN;
    }
    for (size_t i = 0; i < count; i++) {
        markers[i].written = strtoull(pq.PQgetvalue(rows, (int)i, 0), NULL, 10);
        uint64_t attempt = strtoull(pq.PQgetvalue(rows, (int)i, 1), NULL, 10);
        *latest_attempt = MAX_OF(*latest_attempt, attempt);
    }
    return DATABASE_OK;
}

static void add_value(struct buffer *array, enum type_oid element, spate_string value)
{
    if (!value.data || element == OID_TEXT || element == OID_BYTEA || element == OID_BOOL) {
        pq_array_add(array, value);
        return;
    }
    int64_t word = table_record_word(value);
    if (element == OID_TIMESTAMPTZ)
        word = word / 1000 - (word % 1000 < 0) - EPOCH_2000_US;
    pq_array_add_word(array, (uint64_t)word);
}

static enum database_result insert(struct database_sink *shared, const spate_string *records, size_t count)
{
    struct postgres_sink *sink = own(shared);
    uint32_t width = shared->table->fields.count;
    for (uint32_t field = 0; field < width; field++)
        pq_array_begin(&sink->arrays[field], sink->target.elements[field], count);
    for (size_t i = 0; i < count; i++) {
        spate_string record = records[i];
        for (uint32_t field = 0; field < width; field++)
            add_value(&sink->arrays[field], sink->target.elements[field], table_record_take(&record));
    }
    return run_with_arrays(sink, buffer_text(&sink->target.insert), width);
}

static const char *check_text(spate_type type, spate_string text)
{
    static const char escaped[] = "\\u0000", fault[] = "has a NUL character, which PostgreSQL cannot store";
    if (type == SPATE_STRING)
        return text.size > 0 && memchr(text.data, 0, text.size) ? fault : NULL;
    for (size_t at = 0; at + strlen(escaped) <= text.size; at += text.data[at] == '\\' ? 2 : 1) {
        if (memcmp(text.data + at, escaped, strlen(escaped)) == 0)
            return fault;
    }
    return NULL;
}

static int plan(spate_plan *plan, void *untyped)
{
    struct postgres_options *options = untyped;
    if (table_plan(plan, &options->table) || target_plan(plan, &options->table) ||
        secret_plan(plan, "password", &options->login.password))
        return SPATE_FAILED;
    return tls_plan(plan, &options->login.tls, false);
}

static int prepare(spate_task *task)
{
    static const struct database_driver driver = {.connect = open_connection,
                                                  .disconnect = close_connection,
                                                  .begin = begin,
                                                  .execute = execute,
                                                  .lock_markers = lock_markers,
                                                  .save_markers = save_markers,
                                                  .insert = insert,
                                                  .check_text = check_text};
    return database_prepare(task, &driver);
}

#define AT(member) offsetof(struct postgres_options, login.member)

static const spate_option options[] = {
    {"url", SPATE_OPTION_STRING, AT(url), .flags = SPATE_OPTION_REQUIRED | SPATE_OPTION_SECRET,
     .help =
         "The database, as postgresql://USER@HOST:PORT/DATABASE or any other connection string of libpq."},
    TABLE_OPTIONS("NAME or SCHEMA.NAME; it is created if it is missing."),
    {"username", SPATE_OPTION_STRING, AT(username), .help = "The user, in place of the URL's."},
    SECRET_OPTIONS("password", AT(password), "The password, in place of the URL's."),
    TLS_CLIENT_OPTIONS(AT(tls)),
    {0},
};

CONNECTOR_SINK(postgres_write, "postgres-write", .summary = "Inserts or upserts rows into a PostgreSQL table",
               .options = options, .options_size = sizeof(struct postgres_options),
               .context_size = sizeof(struct postgres_sink), .plan = plan, .prepare = prepare,
               DATABASE_CALLBACKS);

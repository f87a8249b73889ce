/* The `sqlite-write` bolt. */
#include <sqlite3.h>

#include "engine/base/memory.h"
#include "engine/data/convert.h"
#include "operators/connectors/common/connector.h"
#include "operators/connectors/database/sink.h"

enum {
    LOCK_PATIENCE_MS = 250 /* a longer wait for another program is an outage */
};

struct sqlite_options {
    struct table_options table;
    const char *path;
};

struct sqlite_sink {
    struct database_sink shared;
    sqlite3 *database;
    sqlite3_stmt *insert, *read_marker, *read_attempt, *save_marker;
    bool has_integer_column[SPATE_MAX_FIELDS];
};

static const char *const type_names[] = {
    [SPATE_INT] = "INTEGER", [SPATE_FLOAT] = "REAL", [SPATE_BOOL] = "INTEGER", [SPATE_STRING] = "TEXT",
    [SPATE_BYTES] = "BLOB",  [SPATE_TIME] = "TEXT",  [SPATE_JSON] = "TEXT",
};

static struct sqlite_sink *own(struct database_sink *shared)
{
    return CONTAINER_OF(shared, struct sqlite_sink, shared);
}

static const char *path_of(const struct sqlite_sink *sink)
{
    const struct sqlite_options *options = spate_options(sink->shared.task);
    return options->path;
}

static enum database_result judge(struct sqlite_sink *sink, int code)
{
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return DATABASE_OK;
    error_format(&sink->shared.error, ERROR_FAILED, "%s", sqlite3_errmsg(sink->database));
    bool is_about_row = code == SQLITE_CONSTRAINT || code == SQLITE_MISMATCH || code == SQLITE_TOOBIG;
    /* A trigger can end the whole transaction, and then no row can be skipped. */
    if (is_about_row && !sqlite3_get_autocommit(sink->database))
        return DATABASE_REFUSED;
    error_prefix(&sink->shared.error, "%s", path_of(sink));
    bool passes =
        code == SQLITE_BUSY || code == SQLITE_LOCKED || code == SQLITE_FULL || code == SQLITE_PROTOCOL;
    return passes ? DATABASE_AWAY : DATABASE_BROKEN;
}

static enum database_result execute(struct database_sink *shared, const char *sql)
{
    return judge(own(shared), sqlite3_exec(own(shared)->database, sql, NULL, NULL, NULL));
}

static enum database_result compile(struct sqlite_sink *sink, const char *sql, sqlite3_stmt **statement)
{
    return judge(sink, sqlite3_prepare_v2(sink->database, sql, -1, statement, NULL));
}

/* Runs a statement that gives at most one number, which is 0 without a row. */
static enum database_result step(struct sqlite_sink *sink, sqlite3_stmt *statement, uint64_t *number)
{
    int code = sqlite3_step(statement);
    enum database_result result = judge(sink, code);
    if (number)
        *number = code == SQLITE_ROW ? (uint64_t)sqlite3_column_int64(statement, 0) : 0;
    sqlite3_reset(statement);
    return result;
}

/* ---- Connecting ---- */

/* Readers then never hold the sink up. A database that has content keeps the mode that it has. */
static enum database_result set_up_file(struct sqlite_sink *sink)
{
    sqlite3_stmt *statement = NULL;
    uint64_t pages = 0;
    enum database_result result = compile(sink, "PRAGMA page_count", &statement);
    if (!result)
        result = step(sink, statement, &pages);
    sqlite3_finalize(statement);
    if (!result && pages == 0)
        result = execute(&sink->shared, "PRAGMA journal_mode = WAL");
    return result ? result : execute(&sink->shared, "PRAGMA synchronous = FULL");
}

static enum database_result create_tables(struct sqlite_sink *sink)
{
    struct buffer sql = {0};
    buffer_append_text(&sql, "CREATE TABLE IF NOT EXISTS ");
    sql_append_name(&sql, spate_text(sink->shared.table->name));
    sql_append_definition(&sql, sink->shared.table, type_names);
    buffer_append_text(&sql, "; CREATE TABLE IF NOT EXISTS " MARKER_TABLE MARKER_DEFINITION);
    enum database_result result = execute(&sink->shared, buffer_text(&sql));
    buffer_fini(&sql);
    return result;
}

static bool mentions_any(const char *type, const char *const *words)
{
    while (*words && !strcasestr(type, *words))
        words++;
    return *words != NULL;
}

/* To SQLite a type that it does not know, even STRING, is numeric. What belongs in the last five is safe
 * there. */
static bool keeps_strings(const char *type)
{
    static const char *const words[] = {"CHAR", "CLOB", "TEXT", "BLOB", "ANY",
                                        "DATE", "TIME", "UUID", "JSON", NULL};
    return !*type || mentions_any(type, words);
}

/* SQLite stores anything anywhere, but in a column for numbers it would turn the text 007 into 7. */
static int check_type(struct sqlite_sink *sink, uint32_t field, const struct table_column *column)
{
    spate_type type = sink->shared.table->fields.fields[field].type;
    bool is_integer = sink->has_integer_column[field] = strcasestr(column->type, "INT") != NULL;
    bool is_real =
        !is_integer && mentions_any(column->type, (const char *const[]){"REAL", "FLOA", "DOUB", NULL});
    if ((spate_type_has_text(type) && (is_integer || is_real)) || (type == SPATE_TIME && is_real) ||
        (type == SPATE_STRING && !keeps_strings(column->type)))
        return table_refuse_type(sink->shared.table, field, column, &sink->shared.error);
    return 0;
}

static enum database_result match_columns(struct sqlite_sink *sink, const struct table_column *columns,
                                          uint32_t count)
{
    uint32_t column_of_field[SPATE_MAX_FIELDS];
    const struct table_options *table = sink->shared.table;
    int status = table_match(table, columns, count, sqlite3_stricmp, column_of_field, &sink->shared.error);
    assert(status || columns);
    for (uint32_t field = 0; status == 0 && field < table->fields.count; field++)
        status = check_type(sink, field, &columns[column_of_field[field]]);
    return status ? DATABASE_BROKEN : DATABASE_OK;
}

static enum database_result check_table(struct sqlite_sink *sink)
{
    sqlite3_stmt *statement;
    enum database_result result = compile(
        sink, "SELECT name, type, \"notnull\" AND dflt_value IS NULL AND NOT pk FROM pragma_table_info(?)",
        &statement);
    if (result)
        return result;
    struct arena arena = {0};
    struct table_column *columns = NULL;
    uint32_t count = 0;
    int code = sqlite3_bind_text(statement, 1, sink->shared.table->name, -1, SQLITE_STATIC);
    while ((code == SQLITE_OK || code == SQLITE_ROW) && (code = sqlite3_step(statement)) == SQLITE_ROW)
        *ARRAY_PUSH(columns, count) =
            (struct table_column){arena_text(&arena, (const char *)sqlite3_column_text(statement, 0)),
                                  arena_text(&arena, (const char *)sqlite3_column_text(statement, 1)),
                                  sqlite3_column_int(statement, 2)};
    result = judge(sink, code);
    sqlite3_finalize(statement);
    if (!result)
        result = match_columns(sink, columns, count);
    free(columns);
    arena_fini(&arena);
    return result;
}

static enum database_result compile_insert(struct sqlite_sink *sink)
{
    const struct table_options *table = sink->shared.table;
    struct buffer sql = {0};
    buffer_append_text(&sql, "INSERT INTO ");
    sql_append_name(&sql, spate_text(table->name));
    sql_append_columns(&sql, table);
    for (uint32_t field = 0; field < table->fields.count; field++)
        buffer_append_text(&sql, field ? ", ?" : " VALUES (?");
    buffer_append_byte(&sql, ')');
    sql_append_conflict(&sql, table);
    enum database_result result = compile(sink, buffer_text(&sql), &sink->insert);
    if (result == DATABASE_BROKEN && strstr(sink->shared.error.message, "ON CONFLICT"))
        table_refuse_key(table, &sink->shared.error);
    buffer_fini(&sql);
    return result;
}

static enum database_result compile_markers(struct sqlite_sink *sink)
{
    enum database_result result =
        compile(sink, "SELECT written FROM " MARKER_TABLE " WHERE run = ?1 AND sink = ?2 AND lane = ?3",
                &sink->read_marker);
    if (!result)
        result = compile(sink, "SELECT max(attempt) FROM " MARKER_TABLE " WHERE run = ?1 AND sink = ?2",
                         &sink->read_attempt);
    return result ? result
                  : compile(sink,
                            "INSERT INTO " MARKER_TABLE " VALUES (?1, ?2, ?3, ?4, ?5, CURRENT_TIMESTAMP)"
                            " ON CONFLICT (run, sink, lane) DO UPDATE"
                            " SET attempt = max(attempt, ?4), written = ?5, updated = CURRENT_TIMESTAMP",
                            &sink->save_marker);
}

static enum database_result open_database(struct database_sink *shared)
{
    static enum database_result (*const steps[])(struct sqlite_sink *) = {
        set_up_file, create_tables, check_table, compile_insert, compile_markers};
    struct sqlite_sink *sink = own(shared);
    enum database_result result =
        judge(sink, sqlite3_open_v2(path_of(sink), &sink->database,
                                    SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, NULL));
    if (!result)
        sqlite3_busy_timeout(sink->database, LOCK_PATIENCE_MS);
    for (size_t i = 0; !result && i < COUNT_OF(steps); i++)
        result = steps[i](sink);
    return result;
}

static void close_database(struct database_sink *shared)
{
    struct sqlite_sink *sink = own(shared);
    sqlite3_finalize(sink->insert);
    sqlite3_finalize(sink->read_marker);
    sqlite3_finalize(sink->read_attempt);
    sqlite3_finalize(sink->save_marker);
    sqlite3_close(sink->database);
    sink->insert = sink->read_marker = sink->read_attempt = sink->save_marker = NULL;
    sink->database = NULL;
}

/* ---- Writing ---- */

static enum database_result begin(struct database_sink *shared)
{
    int has_moved = 0;
    sqlite3_file_control(own(shared)->database, "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
    if (!has_moved)
        return execute(shared, "BEGIN IMMEDIATE");
    error_format(&shared->error, ERROR_FAILED, "%s was moved or removed while it was being written",
                 path_of(own(shared)));
    return DATABASE_BROKEN;
}

static void bind_run(struct sqlite_sink *sink, sqlite3_stmt *statement, uint64_t run)
{
    sqlite3_bind_int64(statement, 1, (int64_t)run);
    sqlite3_bind_text(statement, 2, pending_sink_name(sink->shared.task), -1, SQLITE_STATIC);
}

static enum database_result lock_markers(struct database_sink *shared, struct marker *markers, size_t count,
                                         uint64_t *latest_attempt)
{
    struct sqlite_sink *sink = own(shared);
    bind_run(sink, sink->read_attempt, spate_task_origin(shared->task)->run);
    enum database_result result = step(sink, sink->read_attempt, latest_attempt);
    for (size_t i = 0; !result && i < count; i++) {
        bind_run(sink, sink->read_marker, markers[i].run);
        sqlite3_bind_int64(sink->read_marker, 3, (int64_t)markers[i].lane);
        result = step(sink, sink->read_marker, &markers[i].written);
    }
    return result;
}

static enum database_result save_markers(struct database_sink *shared, const struct marker *markers,
                                         size_t count)
{
    struct sqlite_sink *sink = own(shared);
    enum database_result result = DATABASE_OK;
    for (size_t i = 0; !result && i < count; i++) {
        bind_run(sink, sink->save_marker, markers[i].run);
        sqlite3_bind_int64(sink->save_marker, 3, (int64_t)markers[i].lane);
        sqlite3_bind_int64(sink->save_marker, 4, (int64_t)markers[i].attempt);
        sqlite3_bind_int64(sink->save_marker, 5, (int64_t)markers[i].written);
        result = step(sink, sink->save_marker, NULL);
    }
    return result;
}

static int bind_value(struct sqlite_sink *sink, uint32_t field, spate_string value)
{
    int at = (int)field + 1;
    spate_type type = sink->shared.table->fields.fields[field].type;
    char text[FORMATTED_BYTES];
    double real;
    if (!value.data)
        return sqlite3_bind_null(sink->insert, at);
    if (type == SPATE_INT || (type == SPATE_TIME && sink->has_integer_column[field]))
        return sqlite3_bind_int64(sink->insert, at, table_record_word(value));
    switch (type) {
    case SPATE_FLOAT:
        memcpy(&real, value.data, sizeof real);
        return sqlite3_bind_double(sink->insert, at, real);
    case SPATE_BOOL:
        return sqlite3_bind_int(sink->insert, at, value.data[0]);
    case SPATE_TIME:
        return sqlite3_bind_text(
            sink->insert, at, text, (int)format_time(text, table_record_word(value)),
            SQLITE_TRANSIENT); // NOLINT(performance-no-int-to-ptr): SQLite's own constant
    case SPATE_BYTES:
        return sqlite3_bind_blob(sink->insert, at, value.data, (int)value.size, SQLITE_STATIC);
    default:
        return sqlite3_bind_text(sink->insert, at, value.data, (int)value.size, SQLITE_STATIC);
    }
}

static enum database_result insert(struct database_sink *shared, const spate_string *records, size_t count)
{
    struct sqlite_sink *sink = own(shared);
    enum database_result result = DATABASE_OK;
    for (size_t i = 0; !result && i < count; i++) {
        spate_string record = records[i];
        for (uint32_t field = 0; !result && field < shared->table->fields.count; field++)
            result = judge(sink, bind_value(sink, field, table_record_take(&record)));
        if (!result)
            result = step(sink, sink->insert, NULL);
    }
    return result;
}

/* ---- The operator ---- */

static int plan(spate_plan *plan, void *untyped)
{
    struct sqlite_options *options = untyped;
    if (strcmp(options->path, "-") == 0 || options->path[strlen(options->path) - 1] == '/')
        return spate_plan_error(plan, spate_plan_option(plan, "path"), "'path' must name a database file");
    spate_plan_single_task(plan, "SQLite has one writer at a time");
    spate_plan_path(plan, options->path, SPATE_PATH_WRITE);
    return table_plan(plan, &options->table);
}

static int prepare(spate_task *task)
{
    static const struct database_driver driver = {.connect = open_database,
                                                  .disconnect = close_database,
                                                  .begin = begin,
                                                  .execute = execute,
                                                  .lock_markers = lock_markers,
                                                  .save_markers = save_markers,
                                                  .insert = insert};
    return database_prepare(task, &driver);
}

static const spate_option options[] = {
    {"path", SPATE_OPTION_PATH, offsetof(struct sqlite_options, path), .flags = SPATE_OPTION_REQUIRED,
     .help = "The database file, which is created if it is missing."},
    TABLE_OPTIONS("The table, which is created if it is missing."),
    {0},
};

CONNECTOR_SINK(sqlite_write, "sqlite-write", .summary = "Inserts or upserts rows into an SQLite table",
               .options = options, .options_size = sizeof(struct sqlite_options),
               .context_size = sizeof(struct sqlite_sink), .plan = plan, .prepare = prepare,
               DATABASE_CALLBACKS);
